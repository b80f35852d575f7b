apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}
  namespace: {{ .Params.namespace }}
data:
  server.py: {{ include "templates/_server.py" . | toJson }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Name }}
  namespace: {{ .Params.namespace }}
spec:
  selector:
    app: {{ .Name }}
  ports:
    - {port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Name }}
  namespace: {{ .Params.namespace }}
spec:
  replicas: {{ .Params.replicas }}
  selector:
    matchLabels:
      app: {{ .Name }}
  template:
    metadata:
      labels:
        app: {{ .Name }}
    spec:
      serviceAccountName: {{ .Name }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: {{ .Params.image }}
          command: [python3, /program/server.py]
          args:
            {{- range .Params.labels }}
            - {{ . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 8443}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https}
            periodSeconds: 2
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: program, mountPath: /program}
            - {name: tls, mountPath: /tls}
      volumes:
        - name: program
          configMap:
            name: {{ .Name }}
        - name: tls
          secret:
            secretName: {{ .Name }}-tls
