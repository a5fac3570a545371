apiVersion: kafka.strimzi.io/v1beta1
kind: Kafka
metadata:
  name: cluster
spec:
  zookeeper: {replicas: 3}
  kafka: {replicas: 1}
  entityOperator: {topicOperator: {}}
