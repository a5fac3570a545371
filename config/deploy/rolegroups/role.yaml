---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crdlink
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  - services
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
  - pods/status
  verbs:
  - patch
- apiGroups:
  - apps
  resources:
  - controllerrevisions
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
- apiGroups:
  - scheduling.volcano.sh
  - scheduling.x-k8s.io
  resources:
  - podgroups
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - workloads.x-k8s.io
  resources:
  - clusterengineruntimeprofiles
  - coordinatedpolicies
  - rolebasedgroupsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - workloads.x-k8s.io
  resources:
  - clusterengineruntimeprofiles/status
  - coordinatedpolicies/status
  - rolebasedgroups/finalizers
  - rolebasedgroups/status
  - rolebasedgroupscalingadapters/status
  - rolebasedgroupsets/finalizers
  - rolebasedgroupsets/status
  verbs:
  - update
- apiGroups:
  - workloads.x-k8s.io
  resources:
  - rolebasedgroups
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - workloads.x-k8s.io
  resources:
  - rolebasedgroupscalingadapters
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
