{{- $c := dict }}{{ include "kcp.part" (list . $c (eq .Kind "RootShard")) }}
{{- $config := include "kcp.own" (list $c "config") }}
{{- $mappings := list }}
{{- range list "/clusters/" "/services/" }}
  {{- $mappings = append $mappings (dict "path" . "backend" (include "kcp.url" (list $c $c.root))
        "backend_server_ca" (dig "caBundleSecretRef" "name" "" $c.spec | empty | ternary "/etc/kcp/tls/ca/tls.crt" "/etc/kcp/tls/ca/ca-bundle/tls.crt")
        "proxy_client_cert" "/etc/kcp-front-proxy/requestheader-client/tls.crt"
        "proxy_client_key" "/etc/kcp-front-proxy/requestheader-client/tls.key") }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $config }}
  labels: {{ toJson $c.labels }}
data:
  path-mapping.yaml: {{ concat $mappings (dig "additionalPathMappings" list $c.spec) | toYaml | printf "%s\n" | toJson }}

{{- $clientCA := $c.isInternal | ternary "/etc/kcp/tls/client-ca" "/etc/kcp-front-proxy/client-ca" }}
{{- include "kcp.mount" (list $c "config" "/etc/kcp-front-proxy/config" (dict "configMap" (dict "name" $config))) }}
{{- include "kcp.mountOwn" (list $c "server" "/etc/kcp-front-proxy/tls") }}
{{- include "kcp.mountOwn" (list $c "clientkubeconfig" "/etc/kcp-front-proxy/kubeconfig") }}
{{- include "kcp.mountOwn" (list $c "client" "/etc/kcp-front-proxy/kubeconfig-client-cert") }}
{{- include "kcp.mountOwn" (list $c "requestheader" "/etc/kcp-front-proxy/requestheader-client") }}
{{- include "kcp.mountTrust" (list $c "roottrust" "/etc/kcp/tls/ca" (include "kcp.roots" (list $c "roottrust"))) }}
{{- include "kcp.mountTrust" (list $c "clienttrust" $clientCA (include "kcp.own" (list $c "clienttrust"))) }}
{{- include "kcp.mountExtraTrust" $c }}
{{- include "kcp.add" (list $c "args"
      "--secure-port=6443"
      "--root-kubeconfig=/etc/kcp-front-proxy/kubeconfig/kubeconfig"
      "--shards-kubeconfig=/etc/kcp-front-proxy/kubeconfig/kubeconfig"
      "--tls-cert-file=/etc/kcp-front-proxy/tls/tls.crt"
      "--tls-private-key-file=/etc/kcp-front-proxy/tls/tls.key"
      "--mapping-file=/etc/kcp-front-proxy/config/path-mapping.yaml"
      (print "--client-ca-file=" $clientCA "/tls.crt")) }}
{{- if include "kcp.hasMounts" $c }}
  {{- include "kcp.requestHeaders" (list $c (print ($c.isInternal | ternary "kcp-root-shard-proxy" "kcp-front-proxy") ",kcp-mounts-proxy")) }}
{{- end }}

{{- /* The first use of the flag replaces kcp's defaults, and later ones add to it. So extraArgs cannot lose them. */}}
{{- $auth := dig "auth" dict $c.settings }}
{{- range $flag, $groups := dict "pass-on" (dig "passOnGroups" list $auth)
      "drop" (concat (list "system:masters" "system:kcp:logical-cluster-admin") (dig "dropGroups" list $auth)) }}
  {{- $fields := list }}
  {{- range uniq $groups }}
    {{- $fields = append $fields (regexMatch `[",]` . | ternary (printf `"%s"` (replace `"` `""` .)) .) }}
  {{- end }}
  {{- if $fields }}{{ include "kcp.add" (list $c "args" (printf "--authentication-%s-groups=%s" $flag (join "," $fields))) }}{{ end }}
{{- end }}
{{- if dig "serviceAccount" "enabled" false $auth }}{{ include "kcp.add" (list $c "args" "--service-account-lookup=false") }}{{ end }}
{{- include "kcp.authentication" $c }}

{{- include "kcp.workload" (list $c "kcp-front-proxy" (list "/kcp-front-proxy") dict) }}
