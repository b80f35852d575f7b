apiVersion: kudo.dev/v1beta1
name: website
description: A one-page website.
operatorVersion: 1.0.0
kubernetesVersion: 1.30.0
tasks:
  - name: page
    kind: Apply
    spec:
      resources: [page.yaml]
  - name: server
    kind: Apply
    spec:
      resources: [server.yaml]
  - name: check
    kind: Apply
    spec:
      resources: [check.yaml]
  - name: remove-check
    kind: Delete
    spec:
      resources: [check.yaml]
plans:
  deploy:
    strategy: serial
    phases:
      - name: install
        strategy: serial
        steps:
          - name: page
            tasks: [page]
          - name: server
            tasks: [server]
      - name: verify
        strategy: serial
        steps:
          - name: check
            tasks: [check]
          - name: tidy
            tasks: [remove-check]
  scale:
    strategy: serial
    phases:
      - name: scale
        strategy: serial
        steps:
          - name: server
            tasks: [server]
