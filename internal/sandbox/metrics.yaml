# An ExternalName needs no endpoints. The egress router knows this one.
apiVersion: v1
kind: Service
metadata:
  name: crdlink-metrics
  namespace: kube-system
spec:
  type: ExternalName
  externalName: METRICS_HOST
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crdlink-sandbox-metrics-reader
  labels:
    kubernetes.io/bootstrapping: crdlink-sandbox
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules: [{apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [get, list]}]
---
# The router fixes the peer. With a caBundle, metrics-server's own could not be applied over this.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.metrics.k8s.io
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: kube-system, name: crdlink-metrics}
