{{- $c := dict }}{{ include "kcp.part" (list . $c false) }}{{ $client := include "kcp.own" (list $c "client") }}
{{- include "kcp.serving" (list $c (include "kcp.roots" (list $c "serverca"))) }}
{{- include "kcp.clientTrust" $c }}
{{- include "kcp.extraTrust" $c }}
{{- include "kcp.client" (list $c "client" "client" (include "kcp.roots" (list $c "clientca")) (print .Name "-virtual-workspace") "system:masters") }}
{{- include "kcp.kubeconfig" (list $c "clientkubeconfig" $client "shard-base" (include "kcp.url" (list $c (dig "shard" $c.root $c.refs)))) }}
{{- if and (get $c.refs "shard") (not (get $c.refs "cache")) }}
  {{- include "kcp.kubeconfig" (list $c "cachekubeconfig" $client "shard-base" (include "kcp.url" (list $c $c.root))) }}
{{- end }}
