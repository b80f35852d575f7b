{{- /*
kcp-operator's Deployment with the new file of client CAs, so that it admits the new shards. Their certificates have
the groups that kcp drops by default, unless a dropGroups has replaced that list. A second use of the flag adds to it.
*/}}
{{- $drop := "--authentication-drop-groups=system:masters,system:kcp:logical-cluster-admin" }}
{{- range .References.oldSpec }}
  {{- $spec := deepCopy .spec }}{{ $pod := $spec.template.spec }}
  {{- $container := index $pod.containers 0 }}
  {{- if not (has $drop $container.args) }}{{ $_ := set $container "args" (append $container.args $drop) }}{{ end }}
  {{- $_ := merge $container (dict "lifecycle" (dict "preStop" (dict "sleep" (dict "seconds" 5)))) }}
  {{- range $mount := $container.volumeMounts }}
    {{- range $pod.volumes }}
      {{- if and (eq .name $mount.name) (eq $mount.mountPath "/etc/kcp-front-proxy/client-ca") }}
        {{- $_ := set .secret "secretName" (objectName $.Kind "clienttrust" $.Name) }}
      {{- end }}
    {{- end }}
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote .name }}
  annotations: {davit.dev/yield-fields: spec.replicas}
spec: {{ toJson $spec }}
{{- end }}
