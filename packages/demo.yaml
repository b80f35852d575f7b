# What `davit demo` does. Each command is the arguments of one `davit` command.
operator: mysql
tour:
  # The backup server is in the demo's namespace, so that its volume goes with that.
  - story: Installing a package gives the cluster new kinds, such as Mysql and MysqlBackup, and here a backup server for all instances.
    command: [install, mysql, --skip-instance, -p, namespace=davit-demo, -p, size=1Gi, --wait]
  - story: The first instance runs the deploy plan.
    command: [install, mysql, --instance, db, --wait]
  - story: A change of arguments runs the plan that it calls for. This one restarts the server, as its configuration changes.
    command: [update, --instance, db, -p, config.max_connections=200, --wait]
  - story: An operation is an object too. This makes a MysqlBackup, and follows it.
    command: [run, backup, --instance, db]
  - story: Each run is a PlanExecution.
    command: [plan, history, --instance, db]
  - story: All of it is plain Kubernetes, and kubectl would show the same.
    command: [get, instances]
# On a cluster of the user's, these follow, and then the demo's namespace is deleted.
tidy:
  - [uninstall, --instance, db, --wait]
  - [uninstall, --operator, mysql, --wait]
