data:
  components:
  - name: leader
    size: 1
    subdomain: s-g-r
    template:
      metadata:
        annotations:
          note: one
        labels:
          tier: gpu
      spec:
        containers:
        - env:
          - name: MODE
            value: fast
          image: app:1
          name: main
          resources:
            limits:
              cpu: 500m
        initContainers:
        - image: init:1
          name: init
          resources: {}
  - name: worker
    size: 1
    template:
      metadata:
        annotations:
          note: one
        labels:
          tier: gpu
      spec:
        containers:
        - args:
          - work
          env:
          - name: MODE
            value: fast
          image: app:1
          name: main
          resources:
            limits:
              cpu: 500m
        initContainers:
        - image: init:1
          name: init
          resources: {}
  format: 1
  pattern: leaderWorker
metadata:
  labels:
    controller-revision-hash: f59c245768
    rbg.workloads.x-k8s.io/group-name: g
    rbg.workloads.x-k8s.io/role-name: r
  name: g-r-f59c245768
  namespace: ns
  ownerReferences:
  - apiVersion: workloads.x-k8s.io/v1alpha2
    blockOwnerDeletion: true
    controller: true
    kind: RoleBasedGroup
    name: g
    uid: u
revision: 1
