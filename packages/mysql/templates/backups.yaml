# Apart from the credentials, which applications read.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Name }}-backup-key
  annotations:
    davit.dev/keep: "true"
data:
  key: {{ .Params.backupKey | b64enc | quote }}
{{- if eq (include "store" .) "volume" }}
---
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
{{- end }}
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
