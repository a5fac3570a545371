apiVersion: v1
kind: ServiceAccount
metadata:
  name: readiness-reporter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: readiness-reporter
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: readiness-reporter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: readiness-reporter}
subjects:
  - {kind: ServiceAccount, name: readiness-reporter}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: readiness-reporter
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: readiness-reporter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: readiness-reporter}
    spec:
      serviceAccountName: readiness-reporter
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      # So that 127.0.0.1 is the node, and the pod starts before the pod network does.
      hostNetwork: true
      # Without these it could not run on a gated node, and the gate would never open.
      tolerations:
        - {operator: Exists, effect: NoSchedule}
        - {operator: Exists, effect: NoExecute}
      containers:
        - name: reporter
          image: crdlink
          command: [/usr/local/bin/readiness-reporter]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            # An example: patch these two.
            - {name: CONDITION_TYPE, value: KubeProxyReady}
            - {name: CHECK_ENDPOINT, value: "http://127.0.0.1:10256/healthz"}
            - {name: METRICS_BIND_ADDRESS, value: "127.0.0.1:9445"}
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: 9445, path: /healthz}
          resources:
            requests: {cpu: 5m, memory: 32Mi}
            limits: {memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            capabilities: {drop: [ALL]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
