apiVersion: davit.dev/v1
name: widget-user
description: Makes a Widget for each instance, once someone else has installed its CRD.
operatorVersion: 1.0.0
clusterResources:
  requires:
    - {name: widgets.example.com, versions: [v1]}
tasks:
  - {name: widget, kind: Apply, spec: {resources: [widget.yaml]}}
plans:
  deploy:
    phases:
      - name: main
        steps:
          - {name: widget, tasks: [widget]}
