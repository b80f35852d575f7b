{{- /* A part collects its container's args, and its pod's volumes and mounts, under those keys. */}}

{{- /* (part, key, items...) */}}
{{- define "kcp.add" }}
  {{- $c := index . 0 }}{{ $key := index . 1 }}
  {{- $_ := set $c $key (concat (dig $key list $c) (slice . 2)) }}
{{- end }}

{{- /* (part, start of the flags, values, the rest of each flag by field): a flag for each field that is set. */}}
{{- define "kcp.flags" }}
  {{- range $field, $flag := index . 3 }}
    {{- with get (index $ 2) $field }}
      {{- include "kcp.add" (list (index $ 0) "args" (print (index $ 1) $flag "=" (join "," .))) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* (part, volume, path, source) */}}
{{- define "kcp.mount" }}
  {{- include "kcp.add" (list (index . 0) "volumes" (merge (dict "name" (index . 1)) (index . 3))) }}
  {{- include "kcp.add" (list (index . 0) "mounts" (dict "name" (index . 1) "mountPath" (index . 2) "readOnly" true)) }}
{{- end }}

{{- /* (part, volume, path, Secret) */}}
{{- define "kcp.mountSecret" }}
  {{- include "kcp.mount" (append (slice . 0 3) (dict "secret" (dict "secretName" (index . 3)))) }}
{{- end }}

{{- /* (part, role, path): one of its own Secrets. */}}
{{- define "kcp.mountOwn" }}{{ include "kcp.mountSecret" (append . (include "kcp.own" .)) }}{{ end }}

{{- /* (part, volume, path, Secret): a trust bundle, under both names that a CA's Secret has for it. */}}
{{- define "kcp.mountTrust" }}
  {{- include "kcp.mount" (append (slice . 0 3) (dict "secret" (dict "secretName" (index . 3)
        "items" (list (dict "key" "tls.crt" "path" "tls.crt") (dict "key" "tls.crt" "path" "ca.crt"))))) }}
{{- end }}

{{- /* (part, volume, path, Secret, flag, key): a user's Secret, if there is one, and the flag that names its file. */}}
{{- define "kcp.mountFile" }}
  {{- if index . 3 }}
    {{- include "kcp.mountSecret" (slice . 0 4) }}
    {{- include "kcp.add" (list (index . 0) "args" (printf "%s=%s/%s" (index . 4) (index . 2) (index . 5))) }}
  {{- end }}
{{- end }}

{{- /* (part, path of the TLS files) */}}
{{- define "kcp.etcd" }}
  {{- $c := index . 0 }}{{ $path := index . 1 }}
  {{- include "kcp.flags" (list $c "--etcd-" $c.spec.etcd (dict "endpoints" "servers" "prefix" "prefix")) }}
  {{- with dig "tlsConfig" "secretRef" "name" "" $c.spec.etcd }}
    {{- include "kcp.mountSecret" (list $c "etcd" $path .) }}
    {{- include "kcp.add" (list $c "args" (print "--etcd-cafile=" $path "/ca.crt")
          (print "--etcd-certfile=" $path "/tls.crt") (print "--etcd-keyfile=" $path "/tls.key")) }}
  {{- end }}
{{- end }}

{{- /* (part, names that may claim an identity) */}}
{{- define "kcp.requestHeaders" }}
  {{- $c := index . 0 }}
  {{- include "kcp.mountTrust" (list $c "requestheadertrust" "/etc/kcp/tls/ca/requestheader-client"
        (include "kcp.roots" (list $c "requestheadertrust"))) }}
  {{- include "kcp.add" (list $c "args"
        "--requestheader-client-ca-file=/etc/kcp/tls/ca/requestheader-client/tls.crt"
        (print "--requestheader-allowed-names=" (index . 1))
        "--requestheader-username-headers=X-Remote-User"
        "--requestheader-group-headers=X-Remote-Group"
        "--requestheader-extra-headers-prefix=X-Remote-Extra-") }}
{{- end }}

{{- /* (part) */}}
{{- define "kcp.mountExtraTrust" }}
  {{- if dig "caBundleSecretRef" "name" "" .spec }}
    {{- include "kcp.mountTrust" (list . "extratrust" "/etc/kcp/tls/ca/ca-bundle" (include "kcp.own" (list . "extratrust"))) }}
  {{- end }}
{{- end }}

{{- /* (part): what shards and virtual workspaces share, as the servers behind the proxies. */}}
{{- define "kcp.backend" }}
  {{- include "kcp.mountOwn" (list . "server" "/etc/kcp/tls/server") }}
  {{- include "kcp.mountTrust" (list . "roottrust" "/etc/kcp/tls/ca/root" (include "kcp.roots" (list . "roottrust"))) }}
  {{- include "kcp.mountTrust" (list . "servertrust" "/etc/kcp/tls/ca/server" (include "kcp.roots" (list . "servertrust"))) }}
  {{- include "kcp.mountTrust" (list . "clienttrust" "/etc/kcp/tls/ca/client" (include "kcp.own" (list . "clienttrust"))) }}
  {{- include "kcp.mountExtraTrust" . }}
  {{- include "kcp.add" (list . "args"
        "--tls-cert-file=/etc/kcp/tls/server/tls.crt"
        "--tls-private-key-file=/etc/kcp/tls/server/tls.key"
        "--client-ca-file=/etc/kcp/tls/ca/client/tls.crt"
        (print "--shard-external-url=" (include "kcp.publicURL" .))) }}
  {{- include "kcp.requestHeaders" (list . "kcp-front-proxy,kcp-root-shard-proxy") }}
  {{- with get .refs "cache" }}
    {{- include "kcp.mountFile" (list $ "cachekubeconfig" "/etc/cache-server/kubeconfig"
          (objectName "CacheServer" "cachekubeconfig" .) "--cache-kubeconfig" "kubeconfig") }}
    {{- include "kcp.mountTrust" (list $ "cachetrust" "/etc/cache-server/tls/ca/root" (objectName "CacheServer" "roottrust" .)) }}
    {{- include "kcp.mountSecret" (list $ "cacheclient" "/etc/cache-server/tls/client-certificate" (objectName "CacheServer" "client" .)) }}
  {{- end }}
{{- end }}

{{- /* (part) */}}
{{- define "kcp.authentication" }}
  {{- $auth := dig "auth" dict .settings }}
  {{- with get $auth "oidc" }}
    {{- include "kcp.flags" (list $ "--oidc-" . (dict "issuerURL" "issuer-url" "clientID" "client-id"
          "usernameClaim" "username-claim" "usernamePrefix" "username-prefix"
          "groupsClaim" "groups-claim" "groupsPrefix" "groups-prefix")) }}
    {{- with get . "caFileRef" }}
      {{- /* Only that key, as the Secret may be the CA's own. */}}{{ $key := get . "key" | default "ca.crt" }}
      {{- include "kcp.mount" (list $ "oidc" "/etc/kcp/tls/oidc" (dict "secret" (dict "secretName" .name
            "items" (list (dict "key" $key "path" $key))))) }}
      {{- include "kcp.add" (list $ "args" (print "--oidc-ca-file=/etc/kcp/tls/oidc/" $key)) }}
    {{- end }}
  {{- end }}
  {{- with get $auth "webhook" }}
    {{- include "kcp.flags" (list $ "--authentication-token-webhook-" . (dict "cacheAuthenticationTTL" "cache-ttl" "version" "version")) }}
    {{- include "kcp.mountFile" (list $ "authentication-webhook" "/etc/kcp/authentication/webhook" (get . "configSecretName")
          "--authentication-token-webhook-config-file" "kubeconfig") }}
  {{- end }}
  {{- with get $auth "tokenAuthFile" }}
    {{- include "kcp.mountFile" (list $ "token-file" "/etc/kcp/authentication/token" .secretName
          "--token-auth-file" (get . "key" | default "token.csv")) }}
  {{- end }}
  {{- if dig "serviceAccount" "enabled" false $auth }}
    {{- include "kcp.mountFile" (list . "tokentrust" "/etc/kcp/service-account-keys" (include "kcp.own" (list . "tokentrust"))
          "--service-account-key-file" "tls.crt") }}
  {{- end }}
{{- end }}

{{- /* (path, delay, period, failures) */}}
{{- define "kcp.probe" -}}
{httpGet: {path: {{ index . 0 }}, port: https, scheme: HTTPS}, initialDelaySeconds: {{ index . 1 }}, periodSeconds: {{ index . 2 }}, timeoutSeconds: 10, failureThreshold: {{ index . 3 }}}
{{- end }}

{{- /* (part, name, ports, template) */}}
{{- define "kcp.service" }}
  {{- $c := index . 0 }}{{ $template := index . 3 }}
  {{- $annotations := dict "operator.kcp.io/url" (include "kcp.partURL" $c) }}
  {{- if eq $c.component "rootshard" }}{{ $_ := set $annotations "operator.kcp.io/public-url" (include "kcp.publicURL" $c) }}{{ end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ index . 1 | quote }}
  labels: {{ merge dict $c.labels (dig "metadata" "labels" dict $template) | toJson }}
  annotations: {{ merge $annotations (dig "metadata" "annotations" dict $template) | toJson }}
spec:
  type: {{ dig "spec" "type" "" $template | default "ClusterIP" | quote }}
  {{- with dig "spec" "clusterIP" "" $template }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {{ toJson $c.labels }}
  ports: {{ index . 2 | toJson }}
{{- end }}

{{- /* (part, container's name, command, default resources): its Service and its Deployment. */}}
{{- define "kcp.workload" }}
  {{- $c := index . 0 }}{{ $settings := $c.settings }}

  {{- $port := dict "protocol" "TCP" "appProtocol" "https" "targetPort" 6443 }}
  {{- $ports := list (merge (dict "name" "https" "port" 6443) $port) }}
  {{- $public := include "kcp.port" (include "kcp.partURL" $c) | atoi }}
  {{- if and (eq $c.kind "FrontProxy") (ne $public 6443) }}
    {{- $ports = append $ports (merge (dict "name" "https-public" "port" $public) $port) }}
  {{- end }}
  {{- /* An old Service holds the addresses that the template asks for. */}}
  {{- include "kcp.service" (list $c $c.service $ports (get $c.old "ports" | empty | ternary (dig "serviceTemplate" dict $settings) dict)) }}

  {{- $template := dig "deploymentTemplate" dict $settings }}
  {{- $pod := dig "spec" "template" dict $template }}
  {{- $annotations := deepCopy (dig "metadata" "annotations" dict $template) }}
  {{- $replicas := dig "replicas" (dig "replicas" $c.role (dig "replicas" 2 $c.old) $c.refs) $settings }}
  {{- if get $c "isSingle" }}
    {{- $replicas = min $replicas 1 }}
  {{- else if not (hasKey $settings "replicas") }}
    {{- $_ := set $annotations "davit.dev/yield-fields" "spec.replicas" }}
  {{- end }}
  {{- with dig "logging" "level" 0 $settings }}{{ include "kcp.add" (list $c "args" (print "-v=" .)) }}{{ end }}
  {{- $pullSecrets := list }}
  {{- range concat (dig "image" "imagePullSecrets" list $settings) (dig "spec" "imagePullSecrets" list $pod) }}
    {{- if .name }}{{ $pullSecrets = append $pullSecrets . }}{{ end }}
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $c.service }}
  labels: {{ merge dict $c.labels (dig "metadata" "labels" dict $template) | toJson }}
  annotations: {{ toJson $annotations }}
spec:
  replicas: {{ $replicas }}
  selector:
    matchLabels: {{ toJson $c.labels }}
  template:
    metadata:
      labels: {{ merge dict $c.labels (dig "metadata" "labels" dict $pod) | toJson }}
      {{- with dig "metadata" "annotations" dict $pod }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- range $field, $value := merge (dict "imagePullSecrets" (uniq $pullSecrets)) (omit (dig "spec" dict $pod) "imagePullSecrets") }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      volumes: {{ concat $c.volumes (dig "extraVolumes" list $settings) | toJson }}
      containers:
        - name: {{ index . 1 }}
          image: {{ printf "%s:%s" (dig "image" "repository" "" $settings | default "ghcr.io/kcp-dev/kcp") $c.tag | quote }}
          command: {{ index . 2 | toJson }}
          args: {{ concat $c.args (dig "extraArgs" list $settings) | toJson }}
          volumeMounts: {{ concat $c.mounts (dig "extraVolumeMounts" list $settings) | toJson }}
          {{- $resources := dict }}
          {{- range $field, $value := mergeOverwrite (index . 3) (dig "resources" dict $settings) }}
            {{- if $value }}{{ $_ := set $resources $field $value }}{{ end }}
          {{- end }}
          resources: {{ toJson $resources }}
          ports: [{name: https, containerPort: 6443, protocol: TCP}]
          {{- /* kcp stops listening at once, before every node knows that the pod is going. */}}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          {{- if has $c.component (list "rootshard" "shard") }}
          startupProbe: {{ include "kcp.probe" (list "/readyz" 10 5 60) }}
          readinessProbe: {{ include "kcp.probe" (list "/readyz" 10 10 6) }}
          livenessProbe: {{ include "kcp.probe" (list "/livez" 10 10 6) }}
          {{- else if eq $c.component "virtual-workspace" }}
          readinessProbe: {tcpSocket: {port: https}, periodSeconds: 5}
          {{- else }}
          {{- /* A proxy answers nothing until the root shard is up, and must not be restarted for that. */}}
          startupProbe: {{ include "kcp.probe" (list "/livez" 0 5 120) }}
          readinessProbe: {{ include "kcp.probe" (list "/readyz" 15 10 3) }}
          livenessProbe: {{ include "kcp.probe" (list "/livez" 15 10 3) }}
          {{- end }}
{{- end }}
