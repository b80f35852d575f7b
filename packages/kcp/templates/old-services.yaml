{{- /* Kubeconfigs that are out of reach name these, and they hold the load balancers' addresses. */}}
{{- range .References.legacy.parts }}
  {{- if .ports }}
    {{- $c := dict }}{{ include "kcp.part" (list $ $c (eq .component "rootshard-proxy")) }}
    {{- $ports := .ports }}
    {{- if and (eq $c.kind "FrontProxy") (get $c.spec "url") }}
      {{- $public := include "kcp.port" $c.spec.url | atoi }}{{ $numbers := list }}
      {{- range $ports }}{{ $numbers = append $numbers (toString .port) }}{{ end }}
      {{- if not (has (toString $public) $numbers) }}
        {{- $ports = append $ports (dict "name" "https-public" "port" $public "protocol" "TCP" "appProtocol" "https" "targetPort" 6443) }}
      {{- end }}
    {{- end }}
    {{- include "kcp.service" (list $c .name $ports (dig "serviceTemplate" dict $c.settings)) }}
  {{- end }}
{{- end }}
