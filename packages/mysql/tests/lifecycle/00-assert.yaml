apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: db-data}
status: {phase: Bound}
