apiVersion: workloads.x-k8s.io/v1alpha2
kind: RoleBasedGroup
metadata: {name: model}
spec:
  roleTemplates:
    - name: engine
      template: {spec: {containers: [{name: main, image: example.invalid/operator}]}}
  roles:
    - name: prefill
      replicas: 2
      leaderWorkerPattern: {size: 2, templateRef: {name: engine}}
    - name: decode
      replicas: 2
      dependencies: [prefill]
      rolloutStrategy: {rollingUpdate: {paused: false}}
      standalonePattern:
        template: {spec: {containers: [{name: main, image: example.invalid/operator}]}}
