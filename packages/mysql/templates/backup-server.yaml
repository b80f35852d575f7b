{{- $labels := dict "app.kubernetes.io/name" "mysql" "app.kubernetes.io/component" "backup-server" }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ toJson .Params.namespace }}
  labels:
    pod-security.kubernetes.io/enforce: {{ ternary "baseline" "restricted" .Params.chownVolumes }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: restic
  namespace: {{ toJson .Params.namespace }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Params.storageClass }}
  storageClassName: {{ toJson . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Params.size | quote }}}
---
apiVersion: v1
kind: Service
metadata:
  name: restic
  namespace: {{ toJson .Params.namespace }}
spec:
  selector: {{ toJson $labels }}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: restic
  namespace: {{ toJson .Params.namespace }}
spec:
  replicas: 1
  # A second pod could not attach the volume.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ toJson $labels }}
    spec:
      {{- include "pod" . | nindent 6 }}
      {{- include "chown" . | nindent 6 }}
      containers:
        - name: server
          {{- include "container" . | nindent 10 }}
          # A repository's path is its owner's secret. So there are no metrics and no access log, which would
          # show it, and it is taken out of what the server still logs.
          command:
            - sh
            - -c
            - |
              [ -w /data ] || { echo "this user cannot write to the volume; set chownVolumes" >&2; exit 1; }
              rm -f /tmp/log && mkfifo /tmp/log || exit
              awk '{ gsub(/[0-9a-f]{64}/, "***"); print; fflush() }' </tmp/log &
              rest-server --no-auth --path=/data/repositories --listen=:8000 >/tmp/log 2>&1 &
              server=$!
              trap 'kill $server' TERM
              wait $server
              status=$?
              wait
              exit $status
          ports: [{name: http, containerPort: 8000}]
          # No URL answers 200 without a repository.
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 3
          livenessProbe:
            tcpSocket: {port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          resources: {{ toJson .Params.resources }}
          volumeMounts:
            - {name: volume, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: volume, persistentVolumeClaim: {claimName: restic}}
        - {name: tmp, emptyDir: {medium: Memory}}
