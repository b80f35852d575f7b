# A root shard on an etcd of yours, a front proxy, and an administrator's kubeconfig.
apiVersion: operator.kcp.io/v1alpha1
kind: RootShard
metadata: {name: main}
spec:
  etcd: {endpoints: ["http://etcd:2379"]}
---
apiVersion: operator.kcp.io/v1alpha1
kind: FrontProxy
metadata: {name: public}
spec:
  rootShard: {ref: {name: main}}
  url: https://kcp.example.com:6443
  serviceTemplate: {spec: {type: LoadBalancer}}
---
apiVersion: operator.kcp.io/v1alpha1
kind: Kubeconfig
metadata: {name: admin}
spec:
  target: {frontProxyRef: {name: public}}
  username: admin
  groups: ["system:kcp:admin"]
  validity: 720h
  secretRef: {name: admin-access}
