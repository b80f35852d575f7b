{{/* The labels of the server's pod. */}}
{{- define "selector" -}}
app.kubernetes.io/name: mysql
app.kubernetes.io/instance: {{ .Name | quote }}
app.kubernetes.io/component: server
{{- end }}

{{/* What the spec of every pod has. 999 is the user mysql of the official image. */}}
{{- define "pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsUser: 999
  runAsGroup: 999
  runAsNonRoot: true
  fsGroup: 999
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Params.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ toJson . }}
  {{- end }}
{{- end }}
{{- range $field, $value := .Params.scheduling }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. */}}
{{- define "container" -}}
image: {{ toJson .Params.image }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Hands over the pod's volume "volume". Some kinds, such as hostPath and NFS, ignore fsGroup. */}}
{{- define "chown" -}}
{{- if .Params.chownVolumes -}}
initContainers:
  - name: chown
    image: {{ toJson .Params.image }}
    # A file server may refuse root this, and yet let everyone write.
    command: [sh, -c, "chown 999:999 /volume || true"]
    resources:
      requests: {cpu: 10m, memory: 16Mi}
      limits: {cpu: 200m, memory: 64Mi}
    securityContext:
      runAsUser: 0
      runAsNonRoot: false
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL], add: [CHOWN]}
    volumeMounts: [{name: volume, mountPath: /volume}]
{{- end }}
{{- end }}

{{/* The metadata of a Job's pod. */}}
{{- define "job-metadata" -}}
labels:
  app.kubernetes.io/name: mysql
  app.kubernetes.io/instance: {{ .Name | quote }}
  app.kubernetes.io/component: job
{{- with .Params.podAnnotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* The pod that runs one of backup-scripts.yaml. It takes (list . SCRIPT FILE). */}}
{{- define "backup-pod" -}}
{{- $script := index . 1 }}
{{- $file := index . 2 }}
{{- with index . 0 -}}
metadata:
  {{- include "job-metadata" . | nindent 2 }}
spec:
  restartPolicy: Never
  {{- include "pod" . | nindent 2 }}
  {{- include "chown" . | nindent 2 }}
  containers:
    - name: {{ $script }}
      {{- include "container" . | nindent 6 }}
      command: [bash, /scripts/{{ $script }}]
      env:
        - {name: FILE, value: {{ toJson $file }}}
        - {name: KEEP, value: {{ .Params.backup.keep | quote }}}
        - {name: SERVER, value: {{ .Name | quote }}}
        - name: MYSQL_PWD
          valueFrom: {secretKeyRef: {name: {{ .Name }}-credentials, key: root-password}}
      resources:
        requests: {cpu: 100m, memory: 128Mi}
      volumeMounts:
        - {name: volume, mountPath: /backups}
        - {name: scripts, mountPath: /scripts}
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: volume, persistentVolumeClaim: {claimName: {{ .Name }}-backups}}
    - {name: scripts, configMap: {name: {{ .Name }}-backup-scripts}}
    - {name: tmp, emptyDir: {}}
{{- end }}
{{- end }}
