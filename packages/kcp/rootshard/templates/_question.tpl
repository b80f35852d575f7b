{{- define "kcp.question" }}
  {{- $found := .References.legacy.findings -}}
  Migrate this installation from kcp-operator, which must be stopped? It has {{ $found.layout }}
  {{- with $found.members }}, and {{ $found.memberCount }} more objects: {{ join ", " . }}{{ if gt (int $found.memberCount) (len .) }} and others{{ end }}{{ end }}.
  {{- " " }}Davit will copy the CAs and service-account keys, roll the front proxies, start new Deployments beside the old,
  {{- " " }}point the old Services at them, delete the old Deployments, issue the Kubeconfigs anew, and delete the old
  {{- " " }}Certificates and Issuers but not their Secrets.
  {{- " " }}Warning: credentials for a shard become valid at the front proxies, which pass system:kcp:admin on.
  {{- if not $found.isSelfSigned }}
    {{- " " }}Warning: the root CA is not self-signed, so until now every server has trusted all CAs below it: front-proxy
    {{- " " }}kubeconfigs worked at the shards, and any client could forge X-Remote-User. That ends.
  {{- end }}
  {{- if eq (toString .Params.trustOldCA) "Everywhere" }}
    {{- " " }}Warning: with trustOldCA Everywhere, an old front-proxy certificate with system:masters is a superuser.
  {{- else if and $found.hasOldCA (or .Params.clientCABundleRef (not $found.isSelfSigned)) }}
    {{- " " }}Shards will not trust the old front-proxy CA, unless trustOldCA is Everywhere.
  {{- end }}
  {{- with .References.cache }} CacheServer/{{ . }} needs an approval of its own.{{ end }}
{{- end }}
