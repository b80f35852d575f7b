# Stand-ins for KubeVirt's CRDs.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: virtualmachineclusterinstancetypes.instancetype.kubevirt.io}
spec:
  group: instancetype.kubevirt.io
  scope: Cluster
  names: {kind: VirtualMachineClusterInstancetype, plural: virtualmachineclusterinstancetypes}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: virtualmachineclusterpreferences.instancetype.kubevirt.io}
spec:
  group: instancetype.kubevirt.io
  scope: Cluster
  names: {kind: VirtualMachineClusterPreference, plural: virtualmachineclusterpreferences}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
