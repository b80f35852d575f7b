{{- $c := dict }}{{ include "kcp.part" (list . $c false) }}
{{- include "kcp.backend" $c }}
{{- include "kcp.mountTrust" (list $c "serviceaccounttrust" "/etc/kcp/tls/ca/service-account" (include "kcp.roots" (list $c "serviceaccounttrust"))) }}
{{- include "kcp.mountOwn" (list $c "serviceaccount" "/etc/kcp/tls/service-account") }}
{{- include "kcp.mountOwn" (list $c "client" "/etc/kcp/tls/client") }}
{{- include "kcp.add" (list $c "args"
      "--root-ca-file=/etc/kcp/tls/ca/root/tls.crt"
      "--service-account-key-file=/etc/kcp/tls/service-account/tls.crt"
      "--service-account-private-key-file=/etc/kcp/tls/service-account/tls.key"
      "--service-account-lookup=false"
      "--shard-client-cert-file=/etc/kcp/tls/client/tls.crt"
      "--shard-client-key-file=/etc/kcp/tls/client/tls.key"
      (print "--shard-base-url=" (include "kcp.partURL" $c))
      (print "--shard-virtual-workspace-url=" (include "kcp.url" (list $c (dig "virtualWorkspace" $c $c.refs))))
      (print "--external-hostname=" (include "kcp.host" (include "kcp.publicURL" $c)))
      "--batteries-included=workspace-types"
      "--root-directory="
      "--enable-leader-election=true"
      "--logging-format=json") }}

{{- range $role, $name := dict "lca" "logical-cluster-admin" "elca" "external-logical-cluster-admin" }}
  {{- include "kcp.mountOwn" (list $c $role (print "/etc/kcp/tls/" $name)) }}
  {{- include "kcp.mountOwn" (list $c (print $role "kubeconfig") (print "/etc/kcp/" $name "-kubeconfig")) }}
  {{- include "kcp.add" (list $c "args" (printf "--%s-kubeconfig=/etc/kcp/%s-kubeconfig/kubeconfig" $name $name)) }}
{{- end }}

{{- if eq .Kind "Shard" }}
  {{- include "kcp.mountOwn" (list $c "clientkubeconfig" "/etc/kcp/client-kubeconfig") }}
  {{- include "kcp.add" (list $c "args" (print "--shard-name=" .Name) "--root-shard-kubeconfig-file=/etc/kcp/client-kubeconfig/kubeconfig") }}
  {{- if not (get $c.refs "cache") }}
    {{- include "kcp.add" (list $c "args" "--cache-kubeconfig=/etc/kcp/client-kubeconfig/kubeconfig") }}
  {{- end }}
{{- end }}

{{- with get $c.refs "virtualWorkspace" }}
  {{- include "kcp.add" (list $c "args" "--run-virtual-workspaces=false" (printf "--shard-virtual-workspace-ca-file=/etc/kcp/tls/ca/%s/tls.crt"
        (dig "caBundleSecretRef" "name" "" $c.spec | empty | ternary "server" "ca-bundle"))) }}
{{- end }}

{{- if include "kcp.hasMounts" $c }}
  {{- include "kcp.mountOwn" (list $c "mounts" "/etc/kcp/tls/mounts-proxy") }}
  {{- include "kcp.add" (list $c "args"
        "--mount-proxy-client-cert-file=/etc/kcp/tls/mounts-proxy/tls.crt"
        "--mount-proxy-client-key-file=/etc/kcp/tls/mounts-proxy/tls.key") }}
{{- end }}

{{- include "kcp.etcd" (list $c "/etc/etcd/tls") }}
{{- include "kcp.authentication" $c }}

{{- with dig "authorization" "webhook" dict $c.spec }}
  {{- include "kcp.flags" (list $c "--authorization-" . (dict "allowPaths" "always-allow-paths" "version" "webhook-version"
        "cacheAuthorizedTTL" "webhook-cache-authorized-ttl" "cacheUnauthorizedTTL" "webhook-cache-unauthorized-ttl")) }}
  {{- include "kcp.mountFile" (list $c "authorization-webhook" "/etc/kcp/authorization/webhook" (get . "configSecretName")
        "--authorization-webhook-config-file" "kubeconfig") }}
{{- end }}

{{- with dig "audit" "policy" "configMap" dict $c.spec }}
  {{- include "kcp.mount" (list $c "audit-policy" "/etc/kcp/audit/policy" (dict "configMap" (dict "name" .name))) }}
  {{- include "kcp.add" (list $c "args" (print "--audit-policy-file=/etc/kcp/audit/policy/" .key)) }}
{{- end }}
{{- with dig "audit" "webhook" dict $c.spec }}
  {{- include "kcp.flags" (list $c "--audit-webhook-" . (dict "mode" "mode" "version" "version" "initialBackoff" "initial-backoff"
        "batchBufferSize" "batch-buffer-size" "batchMaxSize" "batch-max-size" "batchMaxWait" "batch-max-wait"
        "batchThrottleEnable" "batch-throttle-enable" "batchThrottleBurst" "batch-throttle-burst"
        "batchThrottleQPS" "batch-throttle-qps" "truncateEnabled" "truncate-enabled"
        "truncateMaxBatchSize" "truncate-max-batch-size" "truncateMaxEventSize" "truncate-max-event-size")) }}
  {{- include "kcp.mountFile" (list $c "audit-webhook" "/etc/kcp/audit/webhook" (get . "configSecretName")
        "--audit-webhook-config-file" "kubeconfig") }}
{{- end }}

{{- include "kcp.workload" (list $c "kcp" (list "/kcp" "start")
      (dict "requests" (dict "cpu" "1" "memory" "1Gi") "limits" (dict "cpu" "2" "memory" "2Gi"))) }}
