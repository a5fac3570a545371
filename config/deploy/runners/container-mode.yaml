# Lets the controller make an account for each runner that has containerMode and no serviceAccountName.
# Kubernetes lets it grant only the rights that it holds, so the last rules repeat those of that account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crdlink-runners-container-mode
rules:
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, create, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, create, patch, delete]}
  - {apiGroups: [""], resources: [pods, secrets], verbs: [get, list, create, delete]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: crdlink-runners-container-mode
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: crdlink-runners-container-mode}
subjects:
  - {kind: ServiceAccount, namespace: crdlink-runners, name: crdlink-runners}
