{{- /* Both groups name this file, and so get the same authority. Its key is stored nowhere. */ -}}
{{- $host := printf "%s.%s.svc" .Name .Params.namespace -}}
{{- $authority := genCA .Name 3650 -}}
{{- $certificate := genSignedCert .Name nil (list $host) 3650 $authority -}}
{{- if eq .StepName "server" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Name }}-tls
  namespace: {{ .Params.namespace }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
{{- else }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ .Name }}
webhooks:
  - name: node-metadata.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ .Params.failurePolicy }}
    timeoutSeconds: 5
    clientConfig:
      caBundle: {{ b64enc $authority.Cert }}
      service:
        name: {{ .Name }}
        namespace: {{ .Params.namespace }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods, pods/binding]}
    matchConditions:
      - name: has-a-node
        expression: request.kind.kind == 'Binding' || has(object.spec.nodeName)
    namespaceSelector:
      matchExpressions:
        - {key: example.com/node-metadata, operator: In, values: [enabled]}
        # Or the server could not start while it is down.
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - {{ .Params.namespace }}
{{- end }}
