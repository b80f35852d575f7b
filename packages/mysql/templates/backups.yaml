apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Name }}-backups
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Params.backupStorageClass }}
  storageClassName: {{ toJson . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Params.backup.size | quote }}}
{{- if .Params.backup.schedule }}
---
apiVersion: davit.dev/v1
kind: PlanSchedule
metadata:
  name: {{ .Name }}-backup
spec:
  instance: {{ .Name | quote }}
  operator: {{ .OperatorName | quote }}
  operation: backup
  schedule: {{ toJson .Params.backup.schedule }}
  timeZone: {{ toJson .Params.backup.timeZone }}
  suspend: {{ .Params.backup.suspend }}
  historyLimit: {{ min .Params.backup.keep 100 }}
{{- end }}
