{{- $c := dict }}{{ include "kcp.part" (list . $c false) }}
{{- include "kcp.backend" $c }}
{{- include "kcp.mountOwn" (list $c "client" "/etc/kcp/tls/logical-cluster-admin") }}
{{- include "kcp.mountOwn" (list $c "clientkubeconfig" "/etc/kcp/logical-cluster-admin-kubeconfig") }}
{{- include "kcp.add" (list $c "args"
      "--bind-address=0.0.0.0"
      "--secure-port=6443"
      "--kubeconfig=/etc/kcp/logical-cluster-admin-kubeconfig/kubeconfig") }}

{{- /* Without a CacheServer, only the root shard has the cache. */}}
{{- if and (get $c.refs "shard") (not (get $c.refs "cache")) }}
  {{- include "kcp.mountFile" (list $c "cachekubeconfig" "/etc/cache-server/kubeconfig"
        (include "kcp.own" (list $c "cachekubeconfig")) "--cache-kubeconfig" "kubeconfig") }}
{{- end }}

{{- include "kcp.workload" (list $c "kcp" (list "/virtual-workspaces")
      (dict "requests" (dict "cpu" "1" "memory" "1Gi") "limits" (dict "cpu" "2" "memory" "2Gi"))) }}
