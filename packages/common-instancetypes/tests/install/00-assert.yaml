apiVersion: instancetype.kubevirt.io/v1beta1
kind: VirtualMachineClusterInstancetype
metadata:
  name: u1.small
  labels: {app.kubernetes.io/managed-by: virt-operator}
spec: {cpu: {guest: 1}}
