apiVersion: example.com/v1
kind: Widget
metadata:
  name: default
spec:
  size: 1
