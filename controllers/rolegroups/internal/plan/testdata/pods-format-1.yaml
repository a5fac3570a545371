- metadata:
    annotations:
      crdlink.dev/epoch.v1: "1"
      crdlink.dev/instance-size.v1: "2"
      crdlink.dev/replaced-containers.v1: '{"main":{"id":"3/0","image":"docker.io/library/app:1","changes":1}}'
      crdlink.dev/restart-baseline.v1: '{"main":{"restarts":1,"image":"docker.io/library/app:2"}}'
    creationTimestamp: "2001-09-10T02:46:40Z"
    labels:
      controller-revision-hash: 65f3d1a6d3
      rbg.workloads.x-k8s.io/component-id: "0"
      rbg.workloads.x-k8s.io/component-index: "0"
      rbg.workloads.x-k8s.io/component-name: leader
      rbg.workloads.x-k8s.io/component-size: "2"
      rbg.workloads.x-k8s.io/group-name: g
      rbg.workloads.x-k8s.io/group-uid: 896568dae4be6bdb76122f14d6dfa1b7183ae2ff
      rbg.workloads.x-k8s.io/role-instance-index: "0"
      rbg.workloads.x-k8s.io/role-instance-name: g-r-0
      rbg.workloads.x-k8s.io/role-name: r
      rolebasedgroup.workloads.x-k8s.io/name: g
      rolebasedgroup.workloads.x-k8s.io/role: r
    name: g-r-0-0
    ownerReferences:
    - apiVersion: workloads.x-k8s.io/v1alpha2
      blockOwnerDeletion: true
      controller: true
      kind: RoleBasedGroup
      name: g
      uid: ""
    uid: "3"
  spec:
    containers:
    - env:
      - name: RBG_GROUP_NAME
        value: g
      - name: RBG_ROLE_NAME
        value: r
      - name: RBG_ROLE_INSTANCE_NAME
        value: g-r-0
      - name: RBG_ROLE_INDEX
        value: "0"
      - name: RBG_COMPONENT_NAME
        value: leader
      - name: RBG_COMPONENT_INDEX
        value: "0"
      - name: RBG_LWP_WORKER_INDEX
        value: "0"
      - name: RBG_LWP_GROUP_SIZE
        value: "2"
      - name: RBG_LWP_LEADER_ADDRESS
        value: g-r-0-0.s-g-r.
      - name: E
      image: app:2
      name: main
      resources: {}
      volumeMounts:
      - mountPath: /etc/rbg
        name: rbg-cluster-config
        readOnly: true
    hostname: g-r-0-0
    readinessGates:
    - conditionType: InPlaceUpdateReady
    - conditionType: InstancePodReady
    subdomain: s-g-r
    volumes:
    - configMap:
        items:
        - key: config.yaml
          path: config.yaml
        name: g
      name: rbg-cluster-config
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2001-09-10T03:46:40Z"
      status: "True"
      type: InPlaceUpdateReady
    - lastProbeTime: null
      lastTransitionTime: "2001-09-10T03:46:40Z"
      status: "True"
      type: InstancePodReady
    - lastProbeTime: null
      lastTransitionTime: "2001-09-10T02:46:40Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2001-09-10T03:46:40Z"
      status: "True"
      type: Ready
    containerStatuses:
    - containerID: 3/1
      image: docker.io/library/app:2
      imageID: ""
      lastState: {}
      name: main
      ready: false
      restartCount: 1
      state:
        running:
          startedAt: null
    phase: Running
- metadata:
    annotations:
      crdlink.dev/epoch.v1: "1"
      crdlink.dev/instance-size.v1: "2"
      crdlink.dev/replaced-containers.v1: '{"main":{"id":"4/0","image":"docker.io/library/app:1","changes":1}}'
      crdlink.dev/restart-baseline.v1: '{"main":{"restarts":1,"image":"docker.io/library/app:2"}}'
    creationTimestamp: "2001-09-10T02:46:40Z"
    labels:
      controller-revision-hash: 65f3d1a6d3
      rbg.workloads.x-k8s.io/component-id: "0"
      rbg.workloads.x-k8s.io/component-index: "1"
      rbg.workloads.x-k8s.io/component-name: worker
      rbg.workloads.x-k8s.io/component-size: "2"
      rbg.workloads.x-k8s.io/group-name: g
      rbg.workloads.x-k8s.io/group-uid: 896568dae4be6bdb76122f14d6dfa1b7183ae2ff
      rbg.workloads.x-k8s.io/role-instance-index: "0"
      rbg.workloads.x-k8s.io/role-instance-name: g-r-0
      rbg.workloads.x-k8s.io/role-name: r
      rolebasedgroup.workloads.x-k8s.io/name: g
      rolebasedgroup.workloads.x-k8s.io/role: r
    name: g-r-0-1
    ownerReferences:
    - apiVersion: workloads.x-k8s.io/v1alpha2
      blockOwnerDeletion: true
      controller: true
      kind: RoleBasedGroup
      name: g
      uid: ""
    uid: "4"
  spec:
    containers:
    - env:
      - name: RBG_GROUP_NAME
        value: g
      - name: RBG_ROLE_NAME
        value: r
      - name: RBG_ROLE_INSTANCE_NAME
        value: g-r-0
      - name: RBG_ROLE_INDEX
        value: "0"
      - name: RBG_COMPONENT_NAME
        value: worker
      - name: RBG_COMPONENT_INDEX
        value: "0"
      - name: RBG_LWP_WORKER_INDEX
        value: "1"
      - name: RBG_LWP_GROUP_SIZE
        value: "2"
      - name: RBG_LWP_LEADER_ADDRESS
        value: g-r-0-0.s-g-r.
      - name: E
      image: app:2
      name: main
      resources: {}
      volumeMounts:
      - mountPath: /etc/rbg
        name: rbg-cluster-config
        readOnly: true
    readinessGates:
    - conditionType: InPlaceUpdateReady
    - conditionType: InstancePodReady
    volumes:
    - configMap:
        items:
        - key: config.yaml
          path: config.yaml
        name: g
      name: rbg-cluster-config
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2001-09-10T03:46:40Z"
      status: "True"
      type: InPlaceUpdateReady
    - lastProbeTime: null
      lastTransitionTime: "2001-09-10T03:46:40Z"
      status: "True"
      type: InstancePodReady
    - lastProbeTime: null
      lastTransitionTime: "2001-09-10T02:46:40Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2001-09-10T03:46:40Z"
      status: "True"
      type: Ready
    containerStatuses:
    - containerID: 4/1
      image: docker.io/library/app:2
      imageID: ""
      lastState: {}
      name: main
      ready: false
      restartCount: 1
      state:
        running:
          startedAt: null
    phase: Running
