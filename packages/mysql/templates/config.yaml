apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}-config
data:
  my.cnf: {{ include "options" . | toJson }}
