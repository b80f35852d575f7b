{{- $c := dict }}{{ include "kcp.context" (list . $c) }}
{{- include "kcp.rootCA" $c }}
