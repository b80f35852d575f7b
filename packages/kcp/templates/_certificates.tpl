{{- /* (kind, name, spec, metadata) */}}
{{- define "kcp.document" }}
---
{{ toYaml (dict "apiVersion" "davit.dev/v1" "kind" (index . 0) "spec" (index . 2) "metadata" (merge (dict "name" (index . 1)) (index . 3))) }}
{{- end }}

{{- /* (name, spec, certificate template): a Certificate with the user's changes. */}}
{{- define "kcp.certificate" }}
  {{- $spec := index . 1 }}{{ $template := index . 2 }}{{ $changes := dig "spec" dict $template }}
  {{- if not (hasKey $spec "from") }}
    {{- with get $changes "duration" }}
      {{- $_ := set (unset $spec "renewBefore") "duration" . }}
    {{- end }}
    {{- with get $changes "renewBefore" }}{{ $_ := set $spec "renewBefore" . }}{{ end }}
    {{- with get $changes "issuerRef" }}
      {{- if not (hasKey $spec "initialFrom") }}{{ $_ := set (unset $spec "issuer") "issuerRef" . }}{{ end }}
      {{- if get $changes "dnsNames" }}{{ $_ := unset $spec "dnsNames" }}{{ end }}
    {{- end }}
    {{- range $key := list "dnsNames" "ipAddresses" }}
      {{- $_ := set $spec $key (concat (dig $key list $spec) (dig $key list $changes) | uniq) }}
    {{- end }}

    {{- $subject := deepCopy (dig "subject" dict $changes) }}
    {{- $_ := set $subject "organizations" (concat (dig "subject" "organizations" list $spec) (dig "organizations" list $subject) | uniq) }}
    {{- $_ := set $spec "subject" $subject }}

    {{- /* kcp-operator's keys were RSA 4096, so a template may give only the size, or only the algorithm. */}}
    {{- $key := merge (dig "privateKey" dict $spec) (dig "privateKey" dict $changes) }}
    {{- if ge (dig "size" 0 $key) 1024 }}{{ $_ := merge $key (dict "algorithm" "RSA") }}{{ end }}
    {{- if and (get $changes "issuerRef") (not (or (get $spec "isCA") (get $key "size") (get $key "rotationPolicy" | eq "Never"))) }}
      {{- /* The user's issuer may sign no other kind. */}}{{ $_ := merge $key (dict "algorithm" "RSA") }}
    {{- end }}
    {{- if eq (get $key "algorithm") "RSA" }}{{ $_ := merge $key (dict "size" 4096) }}{{ end }}
    {{- if not (get $key "size") }}{{ $_ := unset $key "size" }}{{ end }}
    {{- if get $spec "isCA" }}{{ $_ := unset $key "rotationPolicy" }}{{ end }}
    {{- $_ := set $spec "privateKey" $key }}
  {{- end }}
  {{- $metadata := merge dict (dig "secretTemplate" dict $changes) (dig "metadata" dict $template) }}
  {{- include "kcp.document" (list "Certificate" (index . 0) $spec $metadata) }}
{{- end }}

{{- /* (part, role, template's key, spec) */}}
{{- define "kcp.leaf" }}
  {{- $c := index . 0 }}
  {{- $spec := merge (index . 3) (dict "duration" "8760h" "renewBefore" "168h") }}
  {{- include "kcp.certificate" (list (include "kcp.own" .) $spec (dig "certificateTemplates" (index . 2) dict $c.settings)) }}
{{- end }}

{{- /* (text): a common name, which may have 64 characters. */}}
{{- define "kcp.commonName" }}
  {{- if gt (len .) 64 }}{{ trunc 51 . }}-{{ sha256sum . | trunc 12 }}{{ else }}{{ . }}{{ end }}
{{- end }}

{{- /* (part, role, template's key, issuer, common name, groups...) */}}
{{- define "kcp.client" }}
  {{- include "kcp.leaf" (append (slice . 0 3) (dict
        "issuer" (index . 3) "commonName" (include "kcp.commonName" (index . 4))
        "subject" (dict "organizations" (slice . 5)) "usages" (list "client auth" "digital signature"))) }}
{{- end }}

{{- /* (part, issuer): the serving certificate. */}}
{{- define "kcp.serving" }}
  {{- $c := index . 0 }}{{ $domain := include "kcp.domain" (list $c $c) }}
  {{- $host := include "kcp.host" (include "kcp.partURL" $c) }}
  {{- $names := list $host }}
  {{- range compact (list $c.service (get $c.old "name")) }}
    {{- $names = concat $names (list . (print . "." $c.namespace) (print . "." $c.namespace ".svc") (print . "." $domain)) }}
  {{- end }}
  {{- if has $c.kind (list "Shard" "VirtualWorkspace" "CacheServer") }}{{ $names = append $names "localhost" }}{{ end }}
  {{- if not $c.isInternal }}{{ $names = concat $names (dig "hosts" list $c.refs) }}{{ end }}
  {{- range dig "hosts" list $c.old }}
    {{- if not (has . (dig "retiredHosts" list $c.spec)) }}{{ $names = append $names . }}{{ end }}
  {{- end }}
  {{- $spec := dict "issuer" (index . 1) "dnsNames" (uniq $names) "usages" (list "server auth" "digital signature" "key encipherment") }}

  {{- $changes := dig "certificateTemplates" "server" "spec" dict $c.settings }}
  {{- if not (get $changes "issuerRef") }}
    {{- $_ := set $spec "commonName" $c.service }}
  {{- else if and (get $changes "dnsNames") (eq $host (print $c.service "." $domain)) }}
    {{- if not (or (has $host $changes.dnsNames) (has (print "*." $domain) $changes.dnsNames)) }}
      {{- fail (printf "the server certificate's template has an issuerRef, so its dnsNames must include %s, where it is dialled" $host) }}
    {{- end }}
  {{- end }}
  {{- include "kcp.leaf" (list $c "server" "server" $spec) }}
{{- end }}

{{- /*
(context, template's key): text if cert-manager goes on renewing that key of a migrated instance under its old name.
Only its own issuer can sign it again, and a new Certificate would get a new key.
*/}}
{{- define "kcp.staysWithIssuer" }}
  {{- $c := index . 0 }}{{ $key := index . 1 }}
  {{- if not $c.isLegacy }}
  {{- else if eq $key "root-ca" }}{{ if not $c.findings.isSelfSigned }}true{{ end }}
  {{- else if dig "certificateTemplates" $key "spec" "issuerRef" "" $c.spec }}true
  {{- end }}
{{- end }}

{{- /* (context, role, template's key, spec, old Secret): a pair whose key must outlive the migration. */}}
{{- define "kcp.lasting" }}
  {{- $c := index . 0 }}{{ $key := index . 2 }}{{ $spec := index . 3 }}{{ $old := index . 4 }}
  {{- $name := objectName $c.kind (index . 1) $c.name }}
  {{- $_ := merge $spec (dict "commonName" (include "kcp.commonName" ($c.isLegacy | ternary $old $name))) }}
  {{- if include "kcp.staysWithIssuer" (list $c $key) }}
    {{- $spec = merge (dict "from" $old) (pick $spec "isCA") }}
  {{- else if $c.isLegacy }}
    {{- $_ := set (unset $spec "issuerRef") "initialFrom" $old }}
  {{- end }}
  {{- include "kcp.certificate" (list $name $spec (dig "certificateTemplates" $key dict $c.spec)) }}
{{- end }}

{{- /* (context) */}}
{{- define "kcp.rootCA" }}
  {{- $given := dig "certificates" "caSecretRef" "name" "" .spec }}{{ $old := get .findings "root" }}
  {{- if and $given (or (not .isLegacy) (eq $given $old)) }}
    {{- include "kcp.certificate" (list (objectName .kind "ca" .name) (dict "isCA" true "from" $given)
          (dig "certificateTemplates" "root-ca" dict .spec)) }}
  {{- else }}
    {{- $spec := merge (dict "isCA" true "duration" "87600h" "renewBefore" "720h") (pick (dig "certificates" dict .spec) "issuerRef") }}
    {{- include "kcp.lasting" (list . "ca" "root-ca" $spec $old) }}
  {{- end }}
{{- end }}

{{- /* (name, sources, exceptions): under the key at which kcp-operator's pods found a CA. */}}
{{- define "kcp.bundle" }}
  {{- include "kcp.document" (list "TrustBundle" (index . 0) (dict "key" "tls.crt" "sources" (index . 1) "except" (index . 2)) dict) }}
{{- end }}

{{- /* (context, result, peers...): as result.sources, what verifies the servers of these peers. */}}
{{- define "kcp.serverTrust" }}
  {{- $sources := list (dict "certificate" (include "kcp.roots" (list (index . 0) "serverca"))) }}
  {{- range slice . 2 }}
    {{- with dig "caBundleSecretRef" "name" "" .spec }}{{ $sources = append $sources (dict "bundle" . "key" "tls.crt") }}{{ end }}
  {{- end }}
  {{- $_ := set (index . 1) "sources" (uniq $sources) }}
{{- end }}

{{- /* (part, role, certificate's Secret, context, server) */}}
{{- define "kcp.kubeconfig" }}
  {{- $c := index . 0 }}{{ $trust := dict }}{{ include "kcp.serverTrust" (list $c $trust $c $c.root) }}
  {{- include "kcp.document" (list "Kubeconfig" (include "kcp.own" .) (dict
        "certificate" (index . 2) "trust" $trust.sources "contexts" (list (dict "name" (index . 3) "server" (index . 4)))) dict) }}
{{- end }}

{{- /*
(part): the file of client CAs.

The old front-proxy CA signed groups that only the proxy filtered, so no other server may trust it. A CA above the
client CA would admit all its siblings. Both can come in through a user's bundle, hence the exceptions.
*/}}
{{- define "kcp.clientTrust" }}
  {{- $sources := list (dict "certificate" (include "kcp.roots" (list . "clientca"))) }}
  {{- range list .root.spec .spec }}
    {{- with dig "clientCABundleRef" "name" "" . }}{{ $sources = append $sources (dict "bundle" . "key" "tls.crt") }}{{ end }}
  {{- end }}
  {{- $except := list }}
  {{- range list "tls.crt" "ca.crt" }}
    {{- $except = append $except (dict "bundle" (include "kcp.roots" (list $ "ca")) "key" . "optional" (eq . "ca.crt")) }}
  {{- end }}
  {{- range list "serverca" "requestheaderca" "serviceaccountca" }}
    {{- $except = append $except (dict "certificate" (include "kcp.roots" (list $ .))) }}
  {{- end }}

  {{- $oldCA := dict "certificate" (include "kcp.roots" (list . "oldca")) "optional" true }}
  {{- $where := get .root.spec "trustOldCA" | default "FrontProxies" }}
  {{- if eq $where "Everywhere" }}
    {{- $sources = append $sources $oldCA }}
  {{- else if or (eq $where "Nowhere") (ne .kind "FrontProxy") }}
    {{- $except = append $except $oldCA }}
  {{- else if get .findings "trustedOldCA" }}
    {{- $sources = append $sources $oldCA }}
  {{- end }}
  {{- include "kcp.bundle" (list (include "kcp.own" (list . "clienttrust")) (uniq $sources) $except) }}
{{- end }}

{{- /* (part): the bundles that caBundleSecretRef and auth.serviceAccount ask for. */}}
{{- define "kcp.extraTrust" }}
  {{- if dig "caBundleSecretRef" "name" "" .spec }}
    {{- $trust := dict }}{{ include "kcp.serverTrust" (list . $trust .) }}
    {{- include "kcp.bundle" (list (include "kcp.own" (list . "extratrust")) $trust.sources list) }}
  {{- end }}
  {{- if dig "auth" "serviceAccount" "enabled" false .settings }}
    {{- /* A shard that has no key yet must not hold up the others. */}}
    {{- $keys := list (dict "certificate" (include "kcp.roots" (list . "serviceaccount"))) }}
    {{- range dig "tokenShards" list .refs }}
      {{- $keys = append $keys (dict "certificate" (objectName "Shard" "serviceaccount" .) "optional" true) }}
    {{- end }}
    {{- include "kcp.bundle" (list (include "kcp.own" (list . "tokentrust")) $keys list) }}
  {{- end }}
{{- end }}
