apiVersion: davit.dev/v1
name: widget-crds
description: Installs and upgrades a third party's CRD, and an object of its kind.
operatorVersion: 1.0.0
clusterResources:
  groups:
    # The order within a group does not matter: a CRD is Established before any other object is applied.
    - {name: widgets, resources: [default.yaml, crd.yaml]}
