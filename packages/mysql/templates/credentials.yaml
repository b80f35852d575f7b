apiVersion: v1
kind: Secret
metadata:
  name: {{ .Name }}-credentials
  annotations:
    davit.dev/keep: "true"
    # The plan "passwords" changes them in the running server.
    kudo.dev/skip-hash-calculation: "true"
data:
  host: {{ printf "%s.%s.svc" .Name .Namespace | b64enc | quote }}
  port: {{ "3306" | b64enc | quote }}
  database: {{ .Params.database | b64enc | quote }}
  username: {{ .Params.user | b64enc | quote }}
  password: {{ .Params.password | b64enc | quote }}
  root-password: {{ .Params.rootPassword | b64enc | quote }}
