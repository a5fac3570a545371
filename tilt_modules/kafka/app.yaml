# Stands for any program that needs Kafka: on a real cluster it exits if no broker answers.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
  namespace: kafka
spec:
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, "nc -z events-kafka-bootstrap 9092 && exec sleep 86400"]
