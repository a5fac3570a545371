# A policy governs the group of its own name. Here, neither role's update leads the other's by more than a quarter.
apiVersion: workloads.x-k8s.io/v1alpha2
kind: CoordinatedPolicy
metadata:
  name: inference
spec:
  policies:
    - name: in-step
      roles: [prefill, decode]
      strategy:
        rollingUpdate: {maxSkew: 25%}
---
# The shape of a model server that splits prefill from decode. Its containers only sleep.
apiVersion: workloads.x-k8s.io/v1alpha2
kind: RoleBasedGroup
metadata:
  name: inference
spec:
  roleTemplates:
    - name: engine
      template:
        spec:
          terminationGracePeriodSeconds: 1
          containers:
            - name: engine
              image: busybox:1.36
              command: [sh, -c, 'echo "$RBG_ROLE_NAME $RBG_ROLE_INDEX is up"; exec sleep infinity']
  roles:
    - name: prefill
      replicas: 2
      minReadySeconds: 1
      leaderWorkerPattern:
        size: 2
        templateRef: {name: engine}
    - name: decode
      replicas: 4
      minReadySeconds: 1
      dependencies: [prefill]
      standalonePattern:
        templateRef:
          name: engine
          patch:
            spec:
              containers:
                - name: engine
                  ports: [{containerPort: 8000}]
