apiVersion: kuttl.dev/v1beta1
kind: TestAssert
timeout: 120
---
apiVersion: mysql.davit.dev/v1
kind: MysqlBackup
metadata: {name: first}
status: {state: Succeeded}
