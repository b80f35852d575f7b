{{- if not .Operation }}
{{- fail "to restore, make a MysqlRestore" }}
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Name }}-restore
spec:
  backoffLimit: 0
  template:
    {{- include "backup-pod" (list . "restore" .Operation.Params.file) | nindent 4 }}
