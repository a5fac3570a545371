apiVersion: workloads.x-k8s.io/v1alpha2
kind: RoleBasedGroup
metadata: {name: model}
spec:
  roles:
    - name: decode
      replicas: 1
      scalingAdapter: {enable: true}
      standalonePattern:
        template: {spec: {containers: [{name: main, image: example.invalid/engine, resources: {requests: {cpu: 100m}}}]}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: decode}
spec:
  scaleTargetRef: {apiVersion: workloads.x-k8s.io/v1alpha2, kind: RoleBasedGroupScalingAdapter, name: model-decode}
  maxReplicas: 3
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 100}}}]
