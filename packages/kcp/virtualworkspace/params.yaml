parameters:
  - name: target
    type: object
    required: true
    description: The shard whose virtual workspaces it serves.
    properties:
      rootShardRef: {$use: nameRef, description: A RootShard.}
      shardRef: {$use: nameRef, description: A Shard.}
    rules:
      - {rule: has(self.rootShardRef) != has(self.shardRef), message: give one of rootShardRef and shardRef}
  - $use: memberParameters
  - $use: external
  - $use: clusterDomain
