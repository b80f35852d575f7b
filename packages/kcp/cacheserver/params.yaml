parameters:
  - $use: certificates
  - $use: etcd
    description: The etcd that holds the cache, from kcp v0.31 on. Without one, a single pod keeps it in an etcd of its own.
  - $use: clusterDomain
  - $use: workloadParameters
