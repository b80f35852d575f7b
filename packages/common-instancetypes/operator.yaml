apiVersion: davit.dev/v1
name: common-instancetypes
description: KubeVirt's cluster-wide instance types and preferences.
url: https://github.com/kubevirt/common-instancetypes
operatorVersion: 1.7.0

clusterResources:
  autoInstall: true
  requires:
    - {name: virtualmachineclusterinstancetypes.instancetype.kubevirt.io, versions: [v1beta1]}
    - {name: virtualmachineclusterpreferences.instancetype.kubevirt.io, versions: [v1beta1]}

  groups:
    - name: instancetypes
      bundle:
        git: https://github.com/kubevirt/common-instancetypes
        tag: v1.7.0
        commit: fb2fbb9687ba11d3d4903d8ef133af82cbf372a2
        paths: [VirtualMachineClusterInstancetypes, VirtualMachineClusterPreferences]
        # Upstream adds this to its release's files after kustomize has run.
        labels: {instancetype.kubevirt.io/common-instancetypes-version: v1.7.0}
      toggle:
        # HCO copies its setting into the KubeVirt object, so it comes first. An object is read in the server's
        # preferred version, which has the first of HCO's paths from HCO v1.18 on, and the second before.
        follows:
          - apiVersion: hco.kubevirt.io/v1
            kind: HyperConverged
            field: spec.workloadSources.commonInstancetypesDeployment.enabled
          - apiVersion: hco.kubevirt.io/v1beta1
            kind: HyperConverged
            field: spec.CommonInstancetypesDeployment.enabled
          - apiVersion: kubevirt.io/v1
            kind: KubeVirt
            field: spec.configuration.commonInstancetypesDeployment.enabled

  adopt:
    - name: SSP
      kinds:
        - VirtualMachineClusterInstancetype.instancetype.kubevirt.io
        - VirtualMachineClusterPreference.instancetype.kubevirt.io
      match:
        labels:
          app.kubernetes.io/managed-by: ssp-operator
          app.kubernetes.io/name: common-instancetypes
        annotations:
          operator-sdk/primary-resource-type: SSP.ssp.kubevirt.io
      # SSP deletes by the name label and by its two annotations, whoever manages the object.
      strip:
        labels: [app.kubernetes.io/component, app.kubernetes.io/part-of, app.kubernetes.io/version]
        annotations: [operator-sdk/primary-resource]
      # The one value that makes SSP leave an object alone.
      set:
        labels: {app.kubernetes.io/managed-by: virt-operator}
