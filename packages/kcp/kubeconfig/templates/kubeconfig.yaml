{{- $c := dict }}{{ include "kcp.context" (list . $c) }}
{{- $target := dig "proxy" (dig "shard" $c.root $c.refs) $c.refs }}
{{- $name := include "kcp.own" (list $c "client") }}

{{- /* The template's organisations are groups too, so they go through the same filter. */}}
{{- $template := dig "certificateTemplate" dict $c.spec }}{{ $subject := dig "spec" "subject" dict $template }}
{{- $groups := list }}
{{- range concat (list (print "kubeconfig:" .Name)) .Params.groups (dig "organizations" list $subject) }}
  {{- if not (has . $c.refs.omitted) }}{{ $groups = append $groups . }}{{ end }}
{{- end }}
{{- $_ := unset $subject "organizations" }}
{{- include "kcp.certificate" (list $name (dict
      "issuer" (include "kcp.roots" (list $c "clientca")) "commonName" .Params.username "subject" (dict "organizations" $groups)
      "usages" (list "client auth" "digital signature") "duration" .Params.validity) $template) }}

{{- $url := include "kcp.url" (list $c $target) }}
{{- $contexts := list (dict "name" "default" "server" (print $url "/clusters/root")) (dict "name" "base" "server" $url) }}
{{- if ne $target.kind "FrontProxy" }}{{ $contexts = append $contexts (dict "name" "shard-base" "server" $url) }}{{ end }}
{{- $trust := dict }}{{ include "kcp.serverTrust" (list $c $trust $target) }}
{{- include "kcp.document" (list "Kubeconfig" .Params.secretRef.name
      (dict "certificate" $name "user" .Params.username "trust" $trust.sources "contexts" $contexts) dict) }}
