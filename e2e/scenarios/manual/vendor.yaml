apiVersion: batch/v1
kind: Job
metadata: {name: restore}
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example.invalid/restore}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: vendor}
spec:
  selector: {matchLabels: {app: vendor}}
  template:
    metadata: {labels: {app: vendor}}
    spec:
      containers: [{name: main, image: example.invalid/vendor}]
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  selector: {app: db}
  ports: [{port: 5432}]
