---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crdlink
rules:
- apiGroups:
  - ""
  resourceNames:
  - kube-root-ca.crt
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - pods/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
- apiGroups:
  - actions.summerwind.dev
  resources:
  - horizontalrunnerautoscalers
  - runnerdeployments
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - actions.summerwind.dev
  resources:
  - horizontalrunnerautoscalers/finalizers
  - runnerdeployments/finalizers
  - runnerdeployments/status
  - runnerreplicasets/finalizers
  - runnerreplicasets/status
  - runners/finalizers
  - runners/status
  verbs:
  - update
- apiGroups:
  - actions.summerwind.dev
  resources:
  - horizontalrunnerautoscalers/status
  verbs:
  - patch
- apiGroups:
  - actions.summerwind.dev
  resources:
  - runnerreplicasets
  - runners
  verbs:
  - create
  - delete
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
