{{- range .References.ownWorkloads }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote .name }}
{{- end }}
