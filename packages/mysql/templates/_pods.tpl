{{/* The labels of the server's pod. */}}
{{- define "selector" -}}
app.kubernetes.io/name: mysql
app.kubernetes.io/instance: {{ .Name | quote }}
app.kubernetes.io/component: server
{{- end }}

{{/* What the spec of every pod has, the backup server's too. 999 is the user mysql of the official image. */}}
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
{{- define "confined" -}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "container" -}}
image: {{ toJson .Params.image }}
{{ include "confined" . }}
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

{{/* Where new backups go: server or volume. */}}
{{- define "store" -}}
{{ .Params.backup.store | default (ternary "volume" "server" (empty .Cluster.Outputs.url)) }}
{{- end }}

{{/* The pod that runs one of backup-scripts.yaml. It takes (list . SCRIPT FILE). A file's name tells its store. */}}
{{- define "backup-pod" -}}
{{- $script := index . 1 }}
{{- $file := index . 2 }}
{{- $remote := hasSuffix "_server.sql.gz" $file }}
{{- with index . 0 -}}
{{- $from := dig "Params" "from" "" (.Operation | default dict) }}
{{- if and $remote (not .Cluster.Outputs.url) }}
{{- fail "the administrator has turned the backup server off; only backups on a volume can be made or restored" }}
{{- else if and $from (not $remote) }}
{{- fail "from is only for backups on the backup server, whose names end in _server.sql.gz" }}
{{- end -}}
metadata:
  {{- include "job-metadata" . | nindent 2 }}
spec:
  restartPolicy: Never
  {{- include "pod" . | nindent 2 }}
  {{- if $remote }}
  initContainers:
    - name: restic
      image: {{ toJson .Cluster.Outputs.resticImage }}
      {{- include "confined" . | nindent 6 }}
      command: [sh, -c, 'cp "$(command -v restic)" /tools/']
      resources:
        requests: {cpu: 10m, memory: 16Mi}
        limits: {cpu: 500m, memory: 128Mi}
      volumeMounts: [{name: tools, mountPath: /tools}]
  {{- else }}
  {{- include "chown" . | nindent 2 }}
  {{- end }}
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
        - {name: STORE, value: {{ ternary "server" "volume" $remote }}}
        {{- if $remote }}
        - {name: STORE_URL, value: {{ toJson .Cluster.Outputs.url }}}
        - {name: OWNER, value: {{ $from | default (printf "%s/%s" .Namespace .Name) | toJson }}}
        - name: RESTIC_PASSWORD
          valueFrom: {secretKeyRef: {name: {{ .Name }}-backup-key, key: key}}
        {{- end }}
      resources:
        requests: {cpu: 100m, memory: 128Mi}
      volumeMounts:
        - {name: scripts, mountPath: /scripts}
        - {name: tmp, mountPath: /tmp}
        {{- if $remote }}
        - {name: tools, mountPath: /tools}
        {{- else }}
        - {name: volume, mountPath: /backups}
        {{- end }}
  volumes:
    - {name: scripts, configMap: {name: {{ .Name }}-backup-scripts}}
    - {name: tmp, emptyDir: {}}
    {{- if $remote }}
    - {name: tools, emptyDir: {}}
    {{- else }}
    - {name: volume, persistentVolumeClaim: {claimName: {{ .Name }}-backups}}
    {{- end }}
{{- end }}
{{- end }}
