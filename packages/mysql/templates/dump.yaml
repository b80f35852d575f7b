{{- /* The time is in the name, so that a MysqlBackup made again from Git cannot overwrite its first file. */}}
{{- $label := .Operation | default (dict "Name" "manual") }}
{{- /* No object's name has an underscore, so no file on a volume ends like this. */}}
{{- $mark := ternary "_server" "" (eq (include "store" .) "server") }}
{{- $file := printf "%s-%s%s.sql.gz" (dateInZone "20060102T150405Z" now "UTC") (trunc 100 $label.Name) $mark }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Name }}-backup
  annotations:
    mysql.davit.dev/file: {{ toJson $file }}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: {{ sub (now | dateModify .Params.backup.timeout | unixEpoch) (now | unixEpoch) | max 1 }}
  template:
    {{- include "backup-pod" (list . "backup" $file) | nindent 4 }}
