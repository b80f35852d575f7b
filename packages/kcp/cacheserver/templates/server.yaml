{{- $c := dict }}{{ include "kcp.part" (list . $c false) }}
{{- include "kcp.mountOwn" (list $c "server" "/etc/cache-server/tls/server") }}
{{- include "kcp.mountTrust" (list $c "roottrust" "/etc/cache-server/tls/ca/root" (include "kcp.own" (list $c "roottrust"))) }}
{{- include "kcp.add" (list $c "args"
      "--tls-cert-file=/etc/cache-server/tls/server/tls.crt"
      "--tls-private-key-file=/etc/cache-server/tls/server/tls.key"
      "--root-directory=") }}
{{- /* Older cache servers have no authentication, and refuse the flag. */}}
{{- if ne (include "kcp.isVersion" (list $c "~0.29.2 || >=0.30.2")) "false" }}
  {{- include "kcp.mountFile" (list $c "clienttrust" "/etc/cache-server/tls/ca/client" (include "kcp.own" (list $c "clienttrust"))
        "--client-ca-file" "tls.crt") }}
{{- end }}

{{- if .Params.etcd }}
  {{- if eq (include "kcp.isVersion" (list $c "<0.31.0")) "true" }}
    {{- fail (printf "spec.etcd needs an image.tag from v0.31.0 on; the cache server of %s has no flags for it" $c.tag) }}
  {{- end }}
  {{- include "kcp.etcd" (list $c "/etc/cache-server/etcd") }}
{{- else }}
  {{- $_ := set $c "isSingle" true }}
  {{- include "kcp.add" (list $c "volumes" (dict "name" "etcd" "emptyDir" dict)) }}
  {{- include "kcp.add" (list $c "mounts" (dict "name" "etcd" "mountPath" "/var/etcd")) }}
  {{- include "kcp.add" (list $c "args" "--embedded-etcd-directory=/var/etcd") }}
{{- end }}

{{- include "kcp.workload" (list $c "cache-server" (list "/cache-server")
      (dict "requests" (dict "cpu" "500m" "memory" "1Gi") "limits" (dict "cpu" "1" "memory" "2Gi"))) }}
