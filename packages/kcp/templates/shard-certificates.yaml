{{- $c := dict }}{{ include "kcp.part" (list . $c false) }}
{{- $isRoot := eq .Kind "RootShard" }}{{ $suffix := $isRoot | ternary "" (print "-shard-" .Name) }}
{{- $clientCA := include "kcp.roots" (list $c "clientca") }}{{ $url := include "kcp.partURL" $c }}

{{- include "kcp.serving" (list $c (include "kcp.roots" (list $c "serverca"))) }}
{{- include "kcp.clientTrust" $c }}
{{- include "kcp.extraTrust" $c }}

{{- include "kcp.client" (list $c "client" "client" $clientCA ($isRoot | ternary .Name (print "shard-" .Name)) "system:masters") }}
{{- range $role, $name := dict "lca" "logical-cluster-admin" "elca" "external-logical-cluster-admin" }}
  {{- include "kcp.client" (list $c $role $name $clientCA (print $name $suffix) (print "system:kcp:" $name)) }}
  {{- include "kcp.kubeconfig" (list $c (print $role "kubeconfig") (include "kcp.own" (list $c $role)) "shard-base"
        (eq $role "lca" | ternary $url (include "kcp.privateURL" $c))) }}
{{- end }}
{{- if include "kcp.hasMounts" $c }}
  {{- include "kcp.client" (list $c "mounts" "mounts-proxy" (include "kcp.roots" (list $c "requestheaderca")) "kcp-mounts-proxy") }}
{{- end }}

{{- /* Davit's own ways into kcp. Only system:masters may enter a shard's system clusters. */}}
{{- $trust := dict }}{{ include "kcp.serverTrust" (list $c $trust $c) }}
{{- include "kcp.document" (list "Kubeconfig" (include "kcp.own" (list $c "systemkubeconfig")) (dict
      "certificate" (include "kcp.own" (list $c "client")) "trust" $trust.sources
      "contexts" (list (dict "name" "base" "server" $url))) dict) }}
{{- if $isRoot }}
  {{- include "kcp.client" (list $c "operator" "kcp-operator" $clientCA "system:kcp-operator" "system:kcp:admin") }}
  {{- include "kcp.document" (list "Kubeconfig" (include "kcp.own" (list $c "adminkubeconfig")) (dict
        "certificate" (include "kcp.own" (list $c "operator")) "trust" $trust.sources
        "contexts" (list (dict "name" "proxy" "server" (include "kcp.internalURL" $c)))) dict) }}
{{- else }}
  {{- include "kcp.kubeconfig" (list $c "clientkubeconfig" (include "kcp.own" (list $c "client")) "shard-base"
        (include "kcp.url" (list $c $c.root))) }}
{{- end }}
