apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: main
          image: example.invalid/web
          readinessProbe: {httpGet: {path: /build, port: 8080}, periodSeconds: 1}
