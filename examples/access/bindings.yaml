# The group on-call may back up the MySQL instances in the namespace team, and see their restores. It may not restore.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: on-call-backup, namespace: team}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "davit:mysql:backup:editor"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: on-call}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: on-call-restore, namespace: team}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "davit:mysql:restore:viewer"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: on-call}]
---
# The davit command reads packages and CRDs, which no RoleBinding reaches. kubectl does without this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: on-call-mysql-catalog}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "davit:mysql:catalog"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: on-call}]
