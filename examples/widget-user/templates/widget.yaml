apiVersion: example.com/v1
kind: Widget
metadata:
  name: {{ .Name }}
spec:
  size: {{ .Params.size }}
