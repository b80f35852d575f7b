apiVersion: website.davit.dev/v1
kind: Website
metadata: {name: site}
status: {plan: scale}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: site}
status: {readyReplicas: 3}
