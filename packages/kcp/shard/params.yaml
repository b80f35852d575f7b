parameters:
  - $use: rootShard
  - $use: shardParameters
  - name: cache
    type: object
    description: Its cache server, if that is not the RootShard's.
    properties:
      ref: {$use: nameRef, description: A CacheServer.}
