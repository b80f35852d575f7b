{{- $c := dict }}{{ include "kcp.context" (list . $c) }}
{{- $kept := list }}
{{- range list "service-account" "server-ca" "client-ca" "requestheader-client-ca" "service-account-ca" }}
  {{- if include "kcp.staysWithIssuer" (list $c .) }}{{ $kept = append $kept (print $.Name "-" .) }}{{ end }}
{{- end }}
{{- if and (hasKey $c.findings "root") (include "kcp.staysWithIssuer" (list $c "root-ca")) }}
  {{- $kept = append $kept $c.findings.root }}
{{- end }}

{{- $issuers := dig "foreignIssuers" list $c.refs }}
{{- range concat (values (dig "certificateTemplates" dict $c.spec)) (values (dig "proxy" "certificateTemplates" dict $c.spec)) }}
  {{- $issuers = append $issuers (dig "spec" "issuerRef" "name" "" .) }}
{{- end }}
{{- range list "shards" "workspaces" "proxies" "kubeconfigs" }}
  {{- range dig . list $c.refs }}{{ $issuers = concat $issuers .issuers }}{{ end }}
{{- end }}

{{- range $kind, $names := dict "Certificate" $c.refs.oldCertificates "Issuer" (dig "oldIssuers" list $c.refs) }}
  {{- range $names }}
    {{- if not (has . (eq $kind "Issuer" | ternary $issuers $kept)) }}
---
apiVersion: cert-manager.io/v1
kind: {{ $kind }}
metadata:
  name: {{ quote . }}
    {{- end }}
  {{- end }}
{{- end }}
