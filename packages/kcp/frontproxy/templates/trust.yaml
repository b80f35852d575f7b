{{- $c := dict }}{{ include "kcp.part" (list . $c false) }}
{{- include "kcp.clientTrust" $c }}
