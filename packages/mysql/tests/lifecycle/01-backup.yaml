apiVersion: mysql.davit.dev/v1
kind: MysqlBackup
metadata: {name: first}
spec: {instance: db}
