{{- if not (regexMatch "^[a-z][a-z0-9-]{0,51}$" .Name) }}
{{- fail "the name of a Mysql must start with a letter, have no dot, and have at most 52 characters" }}
{{- end }}
# Not a claim template: Kubernetes would replace a lost claim with an empty one, where Davit stalls.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Name }}-data
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Params.storageClass }}
  storageClassName: {{ toJson . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Params.storage.size | quote }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Name | quote }}
spec:
  selector:
    {{- include "selector" . | nindent 4 }}
  ports: [{name: mysql, port: 3306, targetPort: mysql}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Name | quote }}
spec:
  replicas: 1
  serviceName: {{ .Name | quote }}
  selector:
    matchLabels:
      {{- include "selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "selector" . | nindent 8 }}
      {{- with .Params.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      terminationGracePeriodSeconds: 300
      {{- include "pod" . | nindent 6 }}
      {{- include "chown" . | nindent 6 }}
      containers:
        - name: server
          {{- include "container" . | nindent 10 }}
          command: [bash, /scripts/start]
          env:
            - {name: DATABASE, value: {{ toJson .Params.database }}}
            - {name: APP_USER, value: {{ toJson .Params.user }}}
            # Variables, not files: they are read when the container starts, while a mounted Secret lags.
            - name: APP_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ .Name }}-credentials, key: password}}
            - name: ROOT_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ .Name }}-credentials, key: root-password}}
          ports: [{name: mysql, containerPort: 3306}]
          # There is no liveness probe, which could only cut a long crash recovery short.
          readinessProbe:
            exec:
              command: [mariadb, --defaults-file=/run/mysqld/admin.cnf, --execute=DO 1]
            periodSeconds: 3
            timeoutSeconds: 5
            failureThreshold: 5
          resources: {{ toJson .Params.resources }}
          volumeMounts:
            - {name: volume, mountPath: /var/lib/mysql}
            - {name: config, mountPath: /config}
            - {name: scripts, mountPath: /scripts}
            - {name: run, mountPath: /run/mysqld}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: volume, persistentVolumeClaim: {claimName: {{ .Name }}-data}}
        - {name: config, configMap: {name: {{ .Name }}-config}}
        - {name: scripts, configMap: {name: {{ .Name }}-server-scripts}}
        - {name: run, emptyDir: {medium: Memory}}
        - {name: tmp, emptyDir: {}}
