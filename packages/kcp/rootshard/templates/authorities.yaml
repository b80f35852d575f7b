{{- $c := dict }}{{ include "kcp.context" (list . $c) }}
{{- include "kcp.rootCA" $c }}
{{- range $role, $key := dict "serverca" "server-ca" "clientca" "client-ca"
      "requestheaderca" "requestheader-client-ca" "serviceaccountca" "service-account-ca" }}
  {{- include "kcp.lasting" (list $c $role $key
        (dict "isCA" true "issuer" (include "kcp.roots" (list $c "ca")) "duration" "87600h" "renewBefore" "720h")
        (print $.Name "-" $key)) }}
{{- end }}

{{- /* It signs nothing more. The copy also says what shards must not trust, so it stays whatever trustOldCA is. */}}
{{- if and $c.isLegacy $c.findings.hasOldCA }}
  {{- include "kcp.document" (list "Certificate" (include "kcp.roots" (list $c "oldca"))
        (dict "isCA" true "from" (print .Name "-front-proxy-client-ca") "optional" true) dict) }}
{{- end }}
