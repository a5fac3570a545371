---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crdlink
rules:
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
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - readiness.node.x-k8s.io
  resources:
  - nodereadinessrules
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - readiness.node.x-k8s.io
  resources:
  - nodereadinessrules/status
  verbs:
  - update
