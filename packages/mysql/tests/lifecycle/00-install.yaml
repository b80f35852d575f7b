apiVersion: kuttl.dev/v1beta1
kind: TestStep
commands:
  - {command: davit install mysql --in-cluster --instance db --wait, namespaced: true, timeout: 300}
