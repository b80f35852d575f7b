# One of each thing that the simulated node must bring to life.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      initContainers:
        - {name: init, image: none.invalid/a, securityContext: {privileged: true}}
        - {name: sidecar, image: none.invalid/a, restartPolicy: Always}
      containers: [{name: main, image: none.invalid/a}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: none.invalid/a}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {hostNetwork: true, containers: [{name: main, image: none.invalid/a}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: done}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      initContainers: [{name: sidecar, image: none.invalid/a, restartPolicy: Always}]
      containers: [{name: main, image: none.invalid/a}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: held}
spec:
  template:
    metadata: {annotations: {sandbox.davit.dev/simulate: hold}}
    spec: {restartPolicy: Never, containers: [{name: main, image: none.invalid/a}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: failing}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: {sandbox.davit.dev/simulate: fail}}
    spec: {restartPolicy: Never, containers: [{name: main, image: none.invalid/a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: crashing, annotations: {sandbox.davit.dev/simulate: fail}}
spec: {containers: [{name: main, image: none.invalid/a}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]}
