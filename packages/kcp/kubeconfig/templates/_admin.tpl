{{- /* The internal proxy finds any workspace. A system cluster exists on each shard, so there the target is dialled. */}}
{{- define "kcp.adminSecret" }}
  {{- $cluster := "" }}{{ with .Params.authorization }}{{ $cluster = .clusterRoleBindings.cluster }}{{ end }}
  {{- $root := .References.rootName | default "root" }}
  {{- if or .Params.target.frontProxyRef (not (hasPrefix "system:" $cluster)) }}
    {{- objectName "RootShard" "adminkubeconfig" $root }}
  {{- else if .Params.target.shardRef }}
    {{- objectName "Shard" "systemkubeconfig" .Params.target.shardRef.name }}
  {{- else }}
    {{- objectName "RootShard" "systemkubeconfig" $root }}
  {{- end }}
{{- end }}
