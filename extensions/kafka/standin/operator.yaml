# A stand-in for the Strimzi cluster operator, for the sandbox only. It runs no Kafka: Stages register the CRDs and
# then report on simulated pods as the operator would.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: strimzi-cluster-operator
  labels: {app: strimzi, crdlink.dev/simulated: "true"}
spec:
  replicas: 1
  selector:
    matchLabels: {name: strimzi-cluster-operator, strimzi.io/kind: cluster-operator}
  template:
    metadata:
      labels: {name: strimzi-cluster-operator, strimzi.io/kind: cluster-operator, crdlink.dev/simulated: "true"}
    spec:
      containers:
        - {name: strimzi-cluster-operator, image: simulated.invalid/strimzi/operator}
