{{- $c := dict }}{{ include "kcp.context" (list . $c) }}
{{- if eq (dig "certificateTemplates" "service-account" "spec" "privateKey" "algorithm" "" $c.spec) "Ed25519" }}
  {{- fail "certificateTemplates.service-account: kcp signs tokens with RSA or ECDSA, not Ed25519" }}
{{- end }}
{{- /* A new key would void every token. */}}
{{- include "kcp.lasting" (list $c "serviceaccount" "service-account" (dict
      "issuer" (include "kcp.roots" (list $c "serviceaccountca")) "duration" "8760h" "renewBefore" "168h"
      "privateKey" (dict "rotationPolicy" "Never")) (print .Name "-service-account")) }}
