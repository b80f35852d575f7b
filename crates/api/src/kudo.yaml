# Loose where KUDO's are strict, so that whatever KUDO stored is taken.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operators.kudo.dev
spec:
  group: kudo.dev
  scope: Namespaced
  names: {kind: Operator, plural: operators, singular: operator}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: What a KUDO package says of itself. It is copied when its first version is imported.
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operatorversions.kudo.dev
spec:
  group: kudo.dev
  scope: Namespaced
  names: {kind: OperatorVersion, plural: operatorversions, singular: operatorversion}
  versions:
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Import, type: string, jsonPath: .metadata.annotations.davit\.dev/import}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: A KUDO package. Davit imports it if the administrator has named its namespace.
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: instances.kudo.dev
spec:
  group: kudo.dev
  scope: Namespaced
  names: {kind: Instance, plural: instances, singular: instance}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Version, type: string, jsonPath: .spec.operatorVersion.name}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          type: object
          description: An instance in KUDO's form. Davit keeps a typed twin for it.
          properties:
            spec:
              type: object
              properties:
                operatorVersion:
                  type: object
                  description: The OperatorVersion, by name, and by namespace if that is another.
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {name: {type: string}, namespace: {type: string}}
                parameters:
                  type: object
                  nullable: true
                  description: The arguments, as text.
                  additionalProperties: {type: string}
                planExecution:
                  type: object
                  nullable: true
                  description: Asks for a plan. Another uid asks again.
                  properties: {planName: {type: string}, uid: {type: string}, status: {type: string}}
            status:
              type: object
              properties:
                planStatus: {type: object, x-kubernetes-preserve-unknown-fields: true}
                conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
