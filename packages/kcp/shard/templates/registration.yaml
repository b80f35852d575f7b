apiVersion: core.kcp.io/v1alpha1
kind: Shard
metadata:
  name: {{ quote .Name }}
