{{- $c := dict }}{{ include "kcp.part" (list . $c (eq .Kind "RootShard")) }}
{{- $name := $c.isInternal | ternary "kcp-root-shard-proxy" "kcp-front-proxy" }}
{{- include "kcp.serving" (list $c (include "kcp.roots" (list $c "serverca"))) }}
{{- include "kcp.extraTrust" $c }}
{{- include "kcp.client" (list $c "requestheader" "requestheader" (include "kcp.roots" (list $c "requestheaderca")) $name) }}
{{- include "kcp.client" (list $c "client" "kubeconfig" (include "kcp.roots" (list $c "clientca")) $name "system:masters") }}
{{- include "kcp.kubeconfig" (list $c "clientkubeconfig" (include "kcp.own" (list $c "client")) "shard-base"
      (include "kcp.url" (list $c $c.root))) }}
