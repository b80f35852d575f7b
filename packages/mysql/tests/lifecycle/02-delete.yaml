apiVersion: kuttl.dev/v1beta1
kind: TestStep
delete:
  - {apiVersion: mysql.davit.dev/v1, kind: Mysql, name: db}
