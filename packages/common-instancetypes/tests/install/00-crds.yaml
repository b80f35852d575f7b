apiVersion: kuttl.dev/v1beta1
kind: TestStep
commands:
  # A cluster that has KubeVirt keeps its own.
  - {command: kubectl create -f crds.yaml, ignoreFailure: true}
