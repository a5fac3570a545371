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
      leaderWorkerPattern:
        size: 2
        templateRef: {name: engine}
    - name: decode
      replicas: 2
      dependencies: [prefill]
      standalonePattern:
        templateRef:
          name: engine
          patch:
            spec:
              containers:
                - name: engine
                  ports: [{containerPort: 8000}]
