apiVersion: davit.dev/v1
name: node-metadata
description: Gives pods their node's labels as annotations.
operatorVersion: 1.0.0
kubernetesVersion: 1.30.0
clusterResources:
  parameters:
    - name: namespace
      description: Where the server runs. Pods there are never intercepted.
      default: node-metadata
      immutable: true
    - name: labels
      description: The node's labels to copy. Each becomes an annotation with the same key.
      type: array
      items: {type: string, pattern: '^([a-z0-9.-]+/)?[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?$'}
      minItems: 1
      default: [topology.kubernetes.io/region, topology.kubernetes.io/zone, example.com/rack]
    - name: failurePolicy
      description: While the server does not answer, pods wait (Fail) or start without the annotations (Ignore).
      enum: [Fail, Ignore]
      default: Fail
    - {name: replicas, type: integer, minimum: 1, default: 2}
    - {name: image, description: Any image with Python 3.11 or later., default: "python:3.13-alpine"}
  groups:
    - {name: server, resources: [namespace.yaml, access.yaml, tls.yaml, server.yaml]}
    - {name: hook, resources: [tls.yaml]}
