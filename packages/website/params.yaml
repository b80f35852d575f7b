apiVersion: kudo.dev/v1beta1
parameters:
  - name: GREETING
    description: The text of the page.
    type: string
    default: Hello
  - name: REPLICAS
    description: How many servers run.
    type: integer
    default: 2
    trigger: scale
  - name: IMAGE
    description: An image that has BusyBox.
    type: string
    default: busybox:1.37
