apiVersion: apps/v1
kind: Deployment
metadata:
  name: crdlink
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: crdlink-controllers}
  template:
    metadata:
      labels: {app.kubernetes.io/name: crdlink-controllers}
    spec:
      serviceAccountName: crdlink
      affinity:
        nodeAffinity:
          # On a simulated node it would look healthy, and run nothing.
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: crdlink.dev/simulated, operator: DoesNotExist}]
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: crdlink
          command: [/usr/local/bin/crdlink-controllers, --leader-elect, "--health-address=:8081", "--metrics-address=:8080"]
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: metrics
spec:
  selector: {app.kubernetes.io/name: crdlink-controllers}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
