{{- with .Params.authorization }}
{{- range uniq .clusterRoleBindings.clusterRoles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ print $.References.uid ":" . | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote . }}}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ print "kubeconfig:" $.Name | quote }}}
{{- end }}
{{- end }}
