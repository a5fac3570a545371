---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crdlink
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - nodes/status
  - pods/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - get
  - update
- apiGroups:
  - kwok.x-k8s.io
  resources:
  - clusterlogs
  - clusterportforwards
  - clusterresourceusages
  - logs
  - metrics
  - portforwards
  - resourceusages
  - stages
  verbs:
  - list
  - watch
- apiGroups:
  - kwok.x-k8s.io
  resources:
  - clusterlogs/status
  - clusterportforwards/status
  - clusterresourceusages/status
  - logs/status
  - metrics/status
  - portforwards/status
  - resourceusages/status
  - stages/status
  verbs:
  - patch
