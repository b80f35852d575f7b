parameters:
  - $use: rootShard
  - $use: memberParameters
  - $use: external
  - name: externalHostname
    $use: host
    deprecated: set spec.url
    description: Its host, and perhaps a port other than 6443.
  - $use: auth
    rules:
      - rule: "!has(self.oidc) || has(self.serviceAccount) && self.serviceAccount.enabled"
        message: oidc needs serviceAccount.enabled
  - name: additionalPathMappings
    type: array
    description: More paths to pass on, after /clusters/ and /services/.
    items:
      type: object
      properties:
        path: {required: true, description: The start of a request's path.}
        backend: {required: true, description: The URL that such requests go to.}
        backend_server_ca: {required: true, description: The file with the backend's CA.}
        proxy_client_cert: {required: true, description: The file with the certificate that the proxy presents.}
        proxy_client_key: {required: true, description: The file with its key.}
