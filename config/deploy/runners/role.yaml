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
  - persistentvolumeclaims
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
  - persistentvolumes
  verbs:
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
  - delete
  - get
  - list
- apiGroups:
  - actions.summerwind.dev
  resources:
  - horizontalrunnerautoscalers
  - runnerdeployments
  - runnersets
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
  - runnersets/finalizers
  - runnersets/status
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
  - apps
  resources:
  - statefulsets
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - delete
  - list
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
