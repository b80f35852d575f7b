apiVersion: kuttl.dev/v1beta1
kind: TestAssert
commands:
  - {command: davit plan status --instance site --wait, namespaced: true}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: site}
status: {readyReplicas: 2}
