---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rolebasedgroupsets.workloads.x-k8s.io
spec:
  group: workloads.x-k8s.io
  names:
    kind: RoleBasedGroupSet
    listKind: RoleBasedGroupSetList
    plural: rolebasedgroupsets
    shortNames:
    - rbgs
    singular: rolebasedgroupset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: RoleBasedGroupSet keeps a number of like groups, named SET-0
          and up.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: SetSpec says how many groups there are, and what each is.
            properties:
              groupTemplate:
                description: GroupTemplate describes each group of a set.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                  metadata:
                    description: Metadata is another place for labels and annotations.
                      Those beside it win.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    description: RoleBasedGroupSpec lists the roles.
                    properties:
                      roleTemplates:
                        items:
                          description: RoleTemplate is a pod template that roles share.
                          properties:
                            name:
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                            template:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          - template
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      roles:
                        items:
                          description: Role is a number of instances. An instance
                            is one or more pods that start, update and fail together.
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            components:
                              description: Components is the older place of customComponentsPattern.components.
                              items:
                                description: Component is a set of like pods in an
                                  instance.
                                properties:
                                  annotations:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  labels:
                                    additionalProperties:
                                      type: string
                                    description: Labels and Annotations replace the
                                      template's of the same keys.
                                    type: object
                                  name:
                                    type: string
                                  serviceName:
                                    description: ServiceName replaces the role's Service
                                      as the pods' subdomain. That Service is yours
                                      to create.
                                    type: string
                                  size:
                                    format: int32
                                    maximum: 2147483647
                                    minimum: 0
                                    type: integer
                                  template:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - name
                                - template
                                type: object
                              minItems: 1
                              type: array
                            customComponentsPattern:
                              description: CustomComponentsPattern makes each instance
                                any sets of pods.
                              properties:
                                components:
                                  items:
                                    description: Component is a set of like pods in
                                      an instance.
                                    properties:
                                      annotations:
                                        additionalProperties:
                                          type: string
                                        type: object
                                      labels:
                                        additionalProperties:
                                          type: string
                                        description: Labels and Annotations replace
                                          the template's of the same keys.
                                        type: object
                                      name:
                                        type: string
                                      serviceName:
                                        description: ServiceName replaces the role's
                                          Service as the pods' subdomain. That Service
                                          is yours to create.
                                        type: string
                                      size:
                                        format: int32
                                        maximum: 2147483647
                                        minimum: 0
                                        type: integer
                                      template:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                    required:
                                    - name
                                    - template
                                    type: object
                                  minItems: 1
                                  type: array
                                restartPolicy:
                                  description: RestartPolicy is the older form of
                                    restartPolicyConfig.type.
                                  enum:
                                  - None
                                  - RecreateRoleInstanceOnPodRestart
                                  type: string
                                restartPolicyConfig:
                                  description: RestartPolicyConfig is a restart policy
                                    with its back-off.
                                  properties:
                                    baseDelaySeconds:
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    maxDelaySeconds:
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    type:
                                      description: RestartPolicy says what a pod's
                                        failure does to its instance.
                                      enum:
                                      - None
                                      - RecreateRoleInstanceOnPodRestart
                                      type: string
                                  type: object
                                  x-kubernetes-validations:
                                  - message: maxDelaySeconds (600 by default) must
                                      be at least baseDelaySeconds (30 by default)
                                    rule: '(has(self.maxDelaySeconds) ? self.maxDelaySeconds
                                      : 600) >= (has(self.baseDelaySeconds) ? self.baseDelaySeconds
                                      : 30)'
                              required:
                              - components
                              type: object
                            dependencies:
                              description: Dependencies are the roles that must be
                                ready before this one adds or updates an instance.
                              items:
                                type: string
                              type: array
                            engineRuntimes:
                              description: EngineRuntimes add the containers and volumes
                                of profiles to the pods, in this order.
                              items:
                                description: EngineRuntime names a ClusterEngineRuntimeProfile.
                                properties:
                                  containers:
                                    description: Containers add args and env to the
                                      profile's containers of the same names.
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
                                  injectContainers:
                                    description: InjectContainers are the pod's containers
                                      that mount the profile's volumes.
                                    items:
                                      type: string
                                    type: array
                                  profileName:
                                    type: string
                                type: object
                              type: array
                            labels:
                              additionalProperties:
                                type: string
                              description: Labels and Annotations go to the role's
                                pods, unless their template has the same keys.
                              type: object
                            leaderWorkerPattern:
                              description: LeaderWorkerPattern makes each instance
                                a leader and its workers.
                              properties:
                                leaderTemplatePatch:
                                  nullable: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                restartPolicy:
                                  description: RestartPolicy is the older form of
                                    restartPolicyConfig.type.
                                  enum:
                                  - None
                                  - RecreateRoleInstanceOnPodRestart
                                  type: string
                                restartPolicyConfig:
                                  description: RestartPolicyConfig is a restart policy
                                    with its back-off.
                                  properties:
                                    baseDelaySeconds:
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    maxDelaySeconds:
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    type:
                                      description: RestartPolicy says what a pod's
                                        failure does to its instance.
                                      enum:
                                      - None
                                      - RecreateRoleInstanceOnPodRestart
                                      type: string
                                  type: object
                                  x-kubernetes-validations:
                                  - message: maxDelaySeconds (600 by default) must
                                      be at least baseDelaySeconds (30 by default)
                                    rule: '(has(self.maxDelaySeconds) ? self.maxDelaySeconds
                                      : 600) >= (has(self.baseDelaySeconds) ? self.baseDelaySeconds
                                      : 30)'
                                sharedServiceSelection:
                                  description: SharedServiceSelection says which pods
                                    the role's Service selects. The default is LeaderOnly.
                                  enum:
                                  - LeaderOnly
                                  - All
                                  type: string
                                size:
                                  default: 1
                                  description: Size counts the leader too.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 1
                                  type: integer
                                template:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                templateRef:
                                  description: TemplateRef names one of spec.roleTemplates.
                                  properties:
                                    name:
                                      type: string
                                    patch:
                                      description: Patch is a strategic merge patch
                                        on that template.
                                      nullable: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  type: object
                                workerTemplatePatch:
                                  nullable: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of template and templateRef
                                rule: has(self.template) != has(self.templateRef)
                            minReadySeconds:
                              description: MinReadySeconds is how long an instance
                                must have been ready before a rollout relies on it.
                              format: int32
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                            name:
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                            podManagementPolicy:
                              enum:
                              - Parallel
                              - OrderedReady
                              type: string
                            replicas:
                              default: 1
                              format: int32
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                            restartPolicy:
                              description: RestartPolicy is the older place of the
                                pattern's.
                              enum:
                              - None
                              - RecreateRoleInstanceOnPodRestart
                              - RecreateRBGOnPodRestart
                              type: string
                            rolloutStrategy:
                              description: RolloutStrategy says how a change of template
                                reaches the instances.
                              properties:
                                rollingUpdate:
                                  description: RollingUpdate bounds a rollout. Each
                                    amount is a number of instances or a percentage
                                    of replicas.
                                  properties:
                                    inPlaceUpdateStrategy:
                                      description: InPlaceUpdateStrategy tunes in-place
                                        updates.
                                      properties:
                                        gracePeriodSeconds:
                                          description: GracePeriodSeconds is how long
                                            a pod is not ready before its images change.
                                          format: int32
                                          maximum: 2147483647
                                          minimum: 0
                                          type: integer
                                      type: object
                                    maxSurge:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      maxLength: 16
                                      x-kubernetes-int-or-string: true
                                    maxUnavailable:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      maxLength: 16
                                      x-kubernetes-int-or-string: true
                                    partition:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      description: Partition is the lowest index that
                                        is updated.
                                      maxLength: 16
                                      x-kubernetes-int-or-string: true
                                    paused:
                                      description: Paused starts no updates. Scaling
                                        and healing go on.
                                      type: boolean
                                    type:
                                      description: UpdateType says whether pods are
                                        changed in place.
                                      enum:
                                      - InPlaceIfPossible
                                      - InPlaceOnly
                                      - RecreatePod
                                      type: string
                                  type: object
                                  x-kubernetes-validations:
                                  - message: maxUnavailable and maxSurge cannot both
                                      be zero
                                    rule: '!has(self.maxUnavailable) || !(self.maxUnavailable
                                      in [dyn(0), dyn(''0%'')]) || has(self.maxSurge)
                                      && !(self.maxSurge in [dyn(0), dyn(''0%'')])'
                                  - fieldPath: .maxUnavailable
                                    message: must be from 0 to 2147483647, or a percentage
                                    rule: '!has(self.maxUnavailable) || type(self.maxUnavailable)
                                      == string || self.maxUnavailable >= 0 && self.maxUnavailable
                                      <= 2147483647'
                                  - fieldPath: .maxSurge
                                    message: must be from 0 to 2147483647, or a percentage
                                    rule: '!has(self.maxSurge) || type(self.maxSurge)
                                      == string || self.maxSurge >= 0 && self.maxSurge
                                      <= 2147483647'
                                  - fieldPath: .partition
                                    message: must be from 0 to 2147483647, or a percentage
                                    rule: '!has(self.partition) || type(self.partition)
                                      == string || self.partition >= 0 && self.partition
                                      <= 2147483647'
                                type:
                                  enum:
                                  - RollingUpdate
                                  type: string
                              type: object
                            scalingAdapter:
                              description: ScalingAdapter asks for a RoleBasedGroupScalingAdapter
                                named <group>-<role>.
                              properties:
                                enable:
                                  type: boolean
                                labels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            servicePorts:
                              description: ServicePorts go to the discovery file only.
                              items:
                                description: ServicePort contains information on service's
                                  port.
                                properties:
                                  appProtocol:
                                    description: |-
                                      The application protocol for this port.
                                      This is used as a hint for implementations to offer richer behavior for protocols that they understand.
                                      This field follows standard Kubernetes label syntax.
                                      Valid values are either:

                                      * Un-prefixed protocol names - reserved for IANA standard service names (as per
                                      RFC-6335 and https://www.iana.org/assignments/service-names).

                                      * Kubernetes-defined prefixed names:
                                        * 'kubernetes.io/h2c' - HTTP/2 prior knowledge over cleartext as described in https://www.rfc-editor.org/rfc/rfc9113.html#name-starting-http-2-with-prior-
                                        * 'kubernetes.io/ws'  - WebSocket over cleartext as described in https://www.rfc-editor.org/rfc/rfc6455
                                        * 'kubernetes.io/wss' - WebSocket over TLS as described in https://www.rfc-editor.org/rfc/rfc6455

                                      * Other protocols should use implementation-defined prefixed names such as
                                      mycompany.com/my-custom-protocol.
                                    type: string
                                  name:
                                    description: |-
                                      The name of this port within the service. This must be a DNS_LABEL.
                                      All ports within a ServiceSpec must have unique names. When considering
                                      the endpoints for a Service, this must match the 'name' field in the
                                      EndpointPort.
                                      Optional if only one ServicePort is defined on this service.
                                    type: string
                                  nodePort:
                                    description: |-
                                      The port on each node on which this service is exposed when type is
                                      NodePort or LoadBalancer.  Usually assigned by the system. If a value is
                                      specified, in-range, and not in use it will be used, otherwise the
                                      operation will fail.  If not specified, a port will be allocated if this
                                      Service requires one.  If this field is specified when creating a
                                      Service which does not need it, creation will fail. This field will be
                                      wiped when updating a Service to no longer need it (e.g. changing type
                                      from NodePort to ClusterIP).
                                      More info: https://kubernetes.io/docs/concepts/services-networking/service/#type-nodeport
                                    format: int32
                                    type: integer
                                  port:
                                    description: The port that will be exposed by
                                      this service.
                                    format: int32
                                    type: integer
                                  protocol:
                                    default: TCP
                                    description: |-
                                      The IP protocol for this port. Supports "TCP", "UDP", and "SCTP".
                                      Default is TCP.
                                    type: string
                                  targetPort:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    description: |-
                                      Number or name of the port to access on the pods targeted by the service.
                                      Number must be in the range 1 to 65535. Name must be an IANA_SVC_NAME.
                                      If this is a string, it will be looked up as a named port in the
                                      target Pod's container ports. If this is not specified, the value
                                      of the 'port' field is used (an identity map).
                                      This field is ignored for services with clusterIP=None, and should be
                                      omitted or set equal to the 'port' field.
                                      More info: https://kubernetes.io/docs/concepts/services-networking/service/#defining-a-service
                                    x-kubernetes-int-or-string: true
                                required:
                                - port
                                type: object
                                x-kubernetes-validations:
                                - message: port and nodePort must be from 0 to 65535
                                  rule: self.port >= 0 && self.port <= 65535 && (!has(self.nodePort)
                                    || self.nodePort >= 0 && self.nodePort <= 65535)
                                - message: targetPort must be a name, or from 0 to
                                    65535
                                  rule: '!has(self.targetPort) || type(self.targetPort)
                                    == string || self.targetPort >= 0 && self.targetPort
                                    <= 65535'
                              maxItems: 256
                              type: array
                            standalonePattern:
                              description: TemplateSource gives a pod template.
                              properties:
                                template:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                templateRef:
                                  description: TemplateRef names one of spec.roleTemplates.
                                  properties:
                                    name:
                                      type: string
                                    patch:
                                      description: Patch is a strategic merge patch
                                        on that template.
                                      nullable: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  type: object
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of template and templateRef
                                rule: has(self.template) != has(self.templateRef)
                            workload:
                              description: 'Workload is accepted and ignored: the
                                group owns its pods directly.'
                              properties:
                                apiVersion:
                                  type: string
                                kind:
                                  type: string
                              type: object
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of standalonePattern, leaderWorkerPattern
                              and customComponentsPattern (or components)
                            rule: '[has(self.standalonePattern), has(self.leaderWorkerPattern),
                              has(self.customComponentsPattern), has(self.components)].exists_one(set,
                              set)'
                        maxItems: 256
                        minItems: 1
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                    required:
                    - roles
                    type: object
                required:
                - spec
                type: object
              replicas:
                default: 1
                format: int32
                maximum: 10000
                minimum: 0
                type: integer
            required:
            - groupTemplate
            type: object
          status:
            description: SetStatus counts the groups that are not being deleted.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                format: int64
                type: integer
              readyReplicas:
                description: ReadyReplicas have the current template, have observed
                  it, and are Ready.
                format: int32
                type: integer
              replicas:
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
