apiVersion: kuttl.dev/v1beta1
kind: TestAssert
timeout: 300
---
apiVersion: v1
kind: Secret
metadata: {name: admin-access}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels: {davit.dev/instance: main}
status: {readyReplicas: 2}
