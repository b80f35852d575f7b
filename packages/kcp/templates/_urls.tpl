{{- /* (host, port) */}}
{{- define "kcp.join" }}
  {{- $host := index . 0 }}
  {{- if and (contains ":" $host) (not (hasPrefix "[" $host)) }}{{ $host = printf "[%s]" $host }}{{ end -}}
  https://{{ $host }}:{{ index . 1 | default 6443 }}
{{- end }}

{{- /* (URL) */}}
{{- define "kcp.host" }}{{ trimPrefix "https://" . | regexFind `^(\[[^\]]*\]|[^:/]*)` | trimAll "[]" }}{{ end }}
{{- define "kcp.port" }}{{ regexFind `^https://[^/]*` . | regexFind `:[0-9]+$` | trimPrefix ":" | default "443" }}{{ end }}

{{- /* (spec): what `external` says, if anything. */}}
{{- define "kcp.external" }}
  {{- with dig "external" "hostname" "" . }}{{ include "kcp.join" (list . (dig "external" "port" 0 $)) }}{{ end }}
{{- end }}

{{- /* (context, peer): what follows the name of its Service in DNS. A front proxy has its root's domain. */}}
{{- define "kcp.domain" }}
  {{- $c := index . 0 }}{{ $peer := index . 1 }}
  {{- $c.namespace }}.svc.{{ get (eq $peer.kind "FrontProxy" | ternary $c.root.spec $peer.spec) "clusterDomain" | default "cluster.local" }}
{{- end }}

{{- /* (context, peer): its own address. */}}
{{- define "kcp.url" }}
  {{- $c := index . 0 }}{{ $peer := index . 1 }}{{ $spec := $peer.spec }}
  {{- $given := list (get $spec "url") (get $spec "shardBaseURL" | trimSuffix "/") }}
  {{- if ne $peer.kind "RootShard" }}{{ $given = append $given (include "kcp.external" $spec) }}{{ end }}
  {{- with get $spec "externalHostname" }}
    {{- $given = append $given (regexMatch `^(\[.*\]|[^:]*):[0-9]+$` . | ternary (print "https://" .) (include "kcp.join" (list . 0))) }}
  {{- end }}
  {{- if eq $peer.kind "FrontProxy" }}{{ $given = append $given (include "kcp.external" $c.root.spec) }}{{ end }}
  {{- $service := objectName $peer.kind "server" $peer.name }}
  {{- $old := print $peer.name (eq $peer.kind "Shard" | ternary "-shard-kcp" "-kcp") }}
  {{- if has (dict "component" (lower $peer.kind) "name" $old) (dig "oldAddresses" list $c.refs) }}{{ $service = $old }}{{ end }}
  {{- append $given (printf "https://%s.%s:6443" $service (include "kcp.domain" .)) | compact | first }}
{{- end }}

{{- /* (context): the installation's address. */}}
{{- define "kcp.publicURL" }}
  {{- include "kcp.external" .root.spec | default (include "kcp.url" (list . (dig "primary" .root .refs))) }}
{{- end }}

{{- /* (context): where shards dial the front proxy. */}}
{{- define "kcp.privateURL" }}
  {{- $external := dig "external" dict .root.spec }}
  {{- with get $external "privateHostname" }}
    {{- include "kcp.join" (list . (coalesce (get $external "privatePort") (get $external "port"))) }}
  {{- else }}
    {{- include "kcp.publicURL" . }}
  {{- end }}
{{- end }}

{{- /* (context of a RootShard): where Davit dials the internal proxy. */}}
{{- define "kcp.internalURL" }}
  {{- dig "proxy" "url" "" .spec | default (printf "https://%s.%s:6443" (objectName .kind "proxy" .name) (include "kcp.domain" (list . .))) }}
{{- end }}

{{- /* (part) */}}
{{- define "kcp.partURL" }}
  {{- if .isInternal }}{{ include "kcp.internalURL" . }}{{ else }}{{ include "kcp.url" (list . .) }}{{ end }}
{{- end }}
