{{- /*
Helpers take a list of arguments. One that has a result other than text writes it into a dict that it is given.

A peer is an instance as the templates know it: kind, name and spec. An absent field of a spec has no key.
*/ -}}

{{- define "kcp.compact" }}
  {{- range $key, $value := . }}
    {{- if kindIs "invalid" $value }}{{ $_ := unset $ $key }}
    {{- else if kindIs "map" $value }}{{ include "kcp.compact" $value }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* (top, result): the instance as a peer, with its namespace, its references, its root and its past. */}}
{{- define "kcp.context" }}
  {{- $top := index . 0 }}{{ $c := index . 1 }}
  {{- $spec := deepCopy $top.Params }}{{ include "kcp.compact" $spec }}
  {{- $refs := deepCopy $top.References }}{{ include "kcp.compact" $refs }}
  {{- $root := dict "kind" "RootShard" "name" (get $refs "rootName" | default "root") "spec" (ternary $spec dict (eq $top.Kind "RootShard")) }}
  {{- range $key, $value := dict
        "kind" $top.Kind "name" $top.Name "spec" $spec "namespace" $top.Namespace "version" $top.AppVersion
        "refs" $refs "root" (dig "root" $root $refs) "isLegacy" (dig "legacy" "found" false $refs)
        "findings" (dig "legacy" "findings" dict $refs) }}
    {{- $_ := set $c $key $value }}
  {{- end }}
{{- end }}

{{- /*
(top, result, isInternal): a context with one Deployment's details. isInternal picks a RootShard's proxy, whose
roles have a prefix and whose settings are spec.proxy.
*/}}
{{- define "kcp.part" }}
  {{- $c := index . 1 }}{{ $isInternal := index . 2 }}
  {{- include "kcp.context" . }}
  {{- $component := $isInternal | ternary "rootshard-proxy" (get (dict "RootShard" "rootshard" "Shard" "shard"
        "FrontProxy" "front-proxy" "VirtualWorkspace" "virtual-workspace" "CacheServer" "cache-server") $c.kind) }}
  {{- $settings := $isInternal | ternary (dig "proxy" dict $c.spec) $c.spec }}
  {{- $old := dict }}
  {{- range dig "legacy" "parts" list $c.refs }}{{ if eq .component $component }}{{ $old = . }}{{ end }}{{ end }}
  {{- $role := $isInternal | ternary "proxy" "server" }}
  {{- range $key, $value := dict
        "isInternal" $isInternal "component" $component "settings" $settings "old" $old "role" $role
        "prefix" ($isInternal | ternary "proxy" "") "service" (objectName $c.kind $role $c.name)
        "tag" (coalesce (dig "image" "tag" "" $settings) (get $old "tag") $c.version)
        "labels" (dict "app.kubernetes.io/name" "kcp" "app.kubernetes.io/managed-by" "davit"
          "app.kubernetes.io/instance" $c.name "app.kubernetes.io/component" $component) }}
    {{- $_ := set $c $key $value }}
  {{- end }}
{{- end }}

{{- /* (part, role): the name of one of its objects. */}}
{{- define "kcp.own" }}{{ $c := index . 0 }}{{ objectName $c.kind (print (get $c "prefix") (index . 1)) $c.name }}{{ end }}

{{- /* (context, role): the name of one of the RootShard's. */}}
{{- define "kcp.roots" }}{{ objectName "RootShard" (index . 1) (index . 0).root.name }}{{ end }}

{{- /* (part, constraint): "true" if its image's tag is such a version, "false" if it is another, else nothing. */}}
{{- define "kcp.isVersion" }}
  {{- with regexFind `^v?(0|[1-9][0-9]{0,5})\.(0|[1-9][0-9]{0,5})\.(0|[1-9][0-9]{0,5})` (index . 0).tag }}
    {{- semverCompare (index $ 1) . }}
  {{- end }}
{{- end }}

{{- /* (part): text if its kcp authenticates the proxying of mounts. Older ones refuse the flags for it. */}}
{{- define "kcp.hasMounts" }}
  {{- $known := include "kcp.isVersion" (list . "~0.31.6 || >=0.32.3") }}
  {{- if or (eq $known "true") (and (eq $known "") (dig "hasMounts" true .old)) }}true{{ end }}
{{- end }}
