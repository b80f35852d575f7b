{{- $c := dict }}{{ include "kcp.part" (list . $c false) }}
{{- $ca := include "kcp.own" (list $c "ca") }}{{ $trust := list (dict "certificate" $ca) }}
{{- include "kcp.serving" (list $c $ca) }}
{{- include "kcp.bundle" (list (include "kcp.own" (list $c "roottrust")) $trust list) }}

{{- /* A root that the user gives may sign much else. The old shards' certificates come from the root itself. */}}
{{- $clientCA := $c.isLegacy | ternary $ca (include "kcp.own" (list $c "clientca")) }}
{{- if not $c.isLegacy }}
  {{- include "kcp.lasting" (list $c "clientca" "client-ca" (dict "isCA" true "issuer" $ca "duration" "87600h" "renewBefore" "720h") "") }}
{{- end }}
{{- include "kcp.bundle" (list (include "kcp.own" (list $c "clienttrust")) (list (dict "certificate" $clientCA)) list) }}
{{- include "kcp.client" (list $c "client" "client" $clientCA "cache-client" "system:masters") }}
{{- include "kcp.document" (list "Kubeconfig" (include "kcp.own" (list $c "cachekubeconfig")) (dict
      "certificate" (include "kcp.own" (list $c "client")) "trust" $trust
      "contexts" (list (dict "name" "cache" "server" (include "kcp.partURL" $c)))) dict) }}
