{{- define "kcp.question" -}}
  Migrate this cache server from kcp-operator, which must be stopped? Davit will copy its CA, start a new Deployment beside
  {{- " " }}the old, point the old Service at it, and delete the old Deployment, Certificates and Issuer but not their Secrets.
  {{- if not .Params.etcd }} Warning: its etcd is embedded, so the cache is empty until the shards have filled it again.{{ end }}
{{- end }}
