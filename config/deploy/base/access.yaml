apiVersion: v1
kind: Namespace
metadata:
  name: crdlink
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: crdlink
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: crdlink
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: crdlink}
subjects:
  - {kind: ServiceAccount, name: crdlink}
---
# A controller waits for its CRDs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crdlink-crd-watcher
rules:
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: crdlink-crd-watcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: crdlink-crd-watcher}
subjects:
  - {kind: ServiceAccount, name: crdlink}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leader-election
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leader-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader-election}
subjects:
  - {kind: ServiceAccount, name: crdlink}
