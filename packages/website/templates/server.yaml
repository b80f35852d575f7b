apiVersion: v1
kind: Service
metadata:
  name: {{ .Name | quote }}
spec:
  selector:
    website: {{ .Name | quote }}
  ports:
    - port: 80
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Name | quote }}
spec:
  replicas: {{ int .Params.REPLICAS }}
  selector:
    matchLabels:
      website: {{ .Name | quote }}
  template:
    metadata:
      labels:
        website: {{ .Name | quote }}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: httpd
          image: {{ .Params.IMAGE | toJson }}
          command: [httpd, -f, -p, "8080", -h, /www]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 2
          volumeMounts:
            - {name: page, mountPath: /www}
      volumes:
        - name: page
          configMap:
            name: {{ .Name }}-page
