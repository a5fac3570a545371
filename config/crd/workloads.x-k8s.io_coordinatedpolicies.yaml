---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: coordinatedpolicies.workloads.x-k8s.io
spec:
  group: workloads.x-k8s.io
  names:
    kind: CoordinatedPolicy
    listKind: CoordinatedPolicyList
    plural: coordinatedpolicies
    shortNames:
    - cpolicy
    singular: coordinatedpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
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
        description: CoordinatedPolicy keeps roles in step as they grow and update.
          It governs the group that has its name and namespace.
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
            description: PolicySpec lists the rules.
            properties:
              policies:
                items:
                  description: PolicyRule ties some roles together. Those with no
                    replicas take no part.
                  properties:
                    name:
                      minLength: 1
                      type: string
                    roles:
                      items:
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                    strategy:
                      description: PolicyStrategy says in what the roles keep step.
                      properties:
                        rollingUpdate:
                          description: CoordinatedUpdate needs two roles or more.
                            Each amount is a number of instances or a percentage of
                            a role's replicas.
                          properties:
                            maxSkew:
                              anyOf:
                              - type: integer
                              - type: string
                              description: MaxSkew is how far a role's update may
                                lead the slowest. The default is no limit.
                              maxLength: 16
                              x-kubernetes-int-or-string: true
                            maxUnavailable:
                              anyOf:
                              - type: integer
                              - type: string
                              description: MaxUnavailable replaces each role's own.
                              maxLength: 16
                              x-kubernetes-int-or-string: true
                            partition:
                              anyOf:
                              - type: integer
                              - type: string
                              description: Partition replaces each role's own. A percentage
                                rounds up, but below 100% leaves one instance to update.
                              maxLength: 16
                              x-kubernetes-int-or-string: true
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .maxSkew
                            message: must be a count up to 2147483647, or a percentage
                            rule: '!has(self.maxSkew) || type(self.maxSkew) == string
                              || self.maxSkew >= -2147483648 && self.maxSkew <= 2147483647'
                          - fieldPath: .maxUnavailable
                            message: must be a count up to 2147483647, or a percentage
                            rule: '!has(self.maxUnavailable) || type(self.maxUnavailable)
                              == string || self.maxUnavailable >= -2147483648 && self.maxUnavailable
                              <= 2147483647'
                          - fieldPath: .partition
                            message: must be a count up to 2147483647, or a percentage
                            rule: '!has(self.partition) || type(self.partition) ==
                              string || self.partition >= -2147483648 && self.partition
                              <= 2147483647'
                        scaling:
                          description: CoordinatedScaling has roles grow in batches.
                          properties:
                            maxSkew:
                              anyOf:
                              - type: integer
                              - type: string
                              description: MaxSkew is how far a role's growth may
                                lead the slowest. The default is 100%.
                              maxLength: 16
                              x-kubernetes-int-or-string: true
                            progression:
                              description: Progression is what a batch must reach
                                before the next. The default is OrderScheduled.
                              enum:
                              - OrderScheduled
                              - OrderReady
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .maxSkew
                            message: must be a count up to 2147483647, or a percentage
                            rule: '!has(self.maxSkew) || type(self.maxSkew) == string
                              || self.maxSkew >= -2147483648 && self.maxSkew <= 2147483647'
                      type: object
                  required:
                  - name
                  - roles
                  - strategy
                  type: object
                maxItems: 256
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - policies
            type: object
          status:
            description: Observation is what the controller has made of one generation.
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
