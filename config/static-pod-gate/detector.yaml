apiVersion: v1
kind: ServiceAccount
metadata:
  name: static-pod-detector
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: static-pod-detector
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: static-pod-detector
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: static-pod-detector}
subjects:
  - {kind: ServiceAccount, name: static-pod-detector, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: static-pod-detector
  namespace: kube-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: static-pod-detector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: static-pod-detector}
    spec:
      serviceAccountName: static-pod-detector
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      # Without these it could not run on a gated node, and the gate would never open.
      tolerations:
        - {operator: Exists, effect: NoSchedule}
        - {operator: Exists, effect: NoExecute}
      containers:
        - name: detector
          image: crdlink-detector
          command: [/node-problem-detector, --logtostderr, --config.custom-plugin-monitor=/config/monitor.json]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 192Mi}
          securityContext:
            # Manifests are often readable by root alone, and whatever the kubelet can read must be checked.
            runAsUser: 0
            capabilities: {drop: [ALL], add: [DAC_OVERRIDE]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: monitor, mountPath: /config, readOnly: true}
            - {name: manifests, mountPath: /etc/kubernetes/manifests, readOnly: true}
      volumes:
        - name: monitor
          configMap: {name: static-pod-detector}
        - name: manifests
          # DirectoryOrCreate would turn a wrong path into an empty folder, and so open the gate.
          hostPath: {path: /etc/kubernetes/manifests, type: Directory}
