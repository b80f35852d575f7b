{{- $c := dict }}{{ include "kcp.part" (list . $c true) }}
{{- range $role, $ca := dict "roottrust" "ca" "servertrust" "serverca"
      "requestheadertrust" "requestheaderca" "serviceaccounttrust" "serviceaccountca" }}
  {{- include "kcp.bundle" (list (include "kcp.roots" (list $c $role)) (list (dict "certificate" (include "kcp.roots" (list $c $ca)))) list) }}
{{- end }}
{{- include "kcp.clientTrust" $c }}
