apiVersion: example.test/v1
kind: Widget
metadata:
  name: w
spec:
  image: example.invalid/operator:latest
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: migrate, image: example.invalid/operator}
