# The data outlives the instance.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: db-data, deletionTimestamp: null}
