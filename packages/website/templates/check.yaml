{{- if gt (int .Params.REPLICAS) 0 }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Name }}-check
spec:
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: wget
          image: {{ .Params.IMAGE | toJson }}
          command: [wget, -O, "-", "http://{{ .Name }}/"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
{{- end }}
