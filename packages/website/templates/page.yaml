apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}-page
data:
  index.html: {{ .Params.GREETING | html | printf "<h1>%s</h1>\n" | toJson }}
