---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodereadinessrules.readiness.node.x-k8s.io
spec:
  group: readiness.node.x-k8s.io
  names:
    kind: NodeReadinessRule
    listKind: NodeReadinessRuleList
    plural: nodereadinessrules
    shortNames:
    - nrr
    singular: nodereadinessrule
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.enforcementMode
      name: Mode
      type: string
    - jsonPath: .spec.taint.key
      name: Taint
      type: string
    - jsonPath: .spec.taint.effect
      name: Effect
      type: string
    - jsonPath: .spec.dryRun
      name: DryRun
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeReadinessRule keeps a taint on the nodes that it selects
          until chosen conditions hold.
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
            description: RuleSpec describes a rule. Only dryRun can be changed.
            properties:
              conditionPolicy:
                description: ConditionPolicy says whether all of the conditions must
                  be met, which is the default, or any one.
                enum:
                - allOf
                - anyOf
                type: string
              conditions:
                description: Conditions are the node conditions that are required.
                items:
                  description: Requirement is the status that one node condition must
                    have.
                  properties:
                    defaultStatus:
                      description: DefaultStatus stands in for a condition that the
                        node does not have. The default is Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    requiredStatus:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      minLength: 1
                      type: string
                  required:
                  - requiredStatus
                  - type
                  type: object
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: conditions is immutable; create a new rule, then delete
                    this one
                  rule: self == oldSelf
              dryRun:
                description: DryRun reports what would be done, and changes no node.
                type: boolean
              enforcementMode:
                description: EnforcementMode says whether a node is let go for good
                  once it has met the conditions.
                enum:
                - bootstrap-only
                - continuous
                type: string
                x-kubernetes-validations:
                - message: enforcementMode is immutable; create a new rule, then delete
                    this one
                  rule: self == oldSelf
              nodeSelector:
                description: |-
                  A label selector is a label query over a set of resources. The result of matchLabels and
                  matchExpressions are ANDed. An empty label selector matches all objects. A null
                  label selector matches no objects.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: nodeSelector must not be empty; to select every node, require
                    that kubernetes.io/hostname exists
                  rule: has(self.matchLabels) && size(self.matchLabels) > 0 || has(self.matchExpressions)
                    && size(self.matchExpressions) > 0
                - message: nodeSelector is immutable; create a new rule, then delete
                    this one
                  rule: self == oldSelf
              taint:
                description: Taint is what a node has while it does not meet the conditions.
                properties:
                  effect:
                    enum:
                    - NoSchedule
                    - PreferNoSchedule
                    - NoExecute
                    type: string
                  key:
                    maxLength: 80
                    pattern: ^readiness\.k8s\.io/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                  value:
                    maxLength: 63
                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                    type: string
                required:
                - effect
                - key
                type: object
                x-kubernetes-validations:
                - message: taint is immutable; create a new rule, then delete this
                    one
                  rule: self == oldSelf
            required:
            - conditions
            - enforcementMode
            - nodeSelector
            - taint
            type: object
            x-kubernetes-validations:
            - fieldPath: .conditionPolicy
              message: anyOf is not allowed with bootstrap-only
              rule: self.enforcementMode != 'bootstrap-only' || !has(self.conditionPolicy)
                || self.conditionPolicy != 'anyOf'
            - fieldPath: .conditions
              message: defaultStatus is not allowed with bootstrap-only
              rule: self.enforcementMode != 'bootstrap-only' || self.conditions.all(c,
                !has(c.defaultStatus))
            - fieldPath: .conditionPolicy
              message: conditionPolicy is immutable; create a new rule, then delete
                this one
              rule: (has(self.conditionPolicy) && self.conditionPolicy == 'anyOf')
                == (has(oldSelf.conditionPolicy) && oldSelf.conditionPolicy == 'anyOf')
          status:
            description: RuleStatus is a report. No decision is taken from it. Its
              lists are sorted by node, and hold at most 5,000.
            properties:
              appliedNodes:
                description: AppliedNodes match and were evaluated without error,
                  tainted or not.
                items:
                  type: string
                type: array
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
              dryRunResults:
                description: DryRunResults is what enforcing the rule would do.
                properties:
                  affectedNodes:
                    description: AffectedNodes counts all that match.
                    format: int32
                    type: integer
                  riskyOperations:
                    description: RiskyOperations counts the nodes that lack a listed
                      condition.
                    format: int32
                    type: integer
                  summary:
                    type: string
                  taintsToAdd:
                    format: int32
                    type: integer
                  taintsToRemove:
                    format: int32
                    type: integer
                required:
                - affectedNodes
                - riskyOperations
                - summary
                - taintsToAdd
                - taintsToRemove
                type: object
              failedNodes:
                items:
                  description: NodeFailure is a node that could not be changed.
                  properties:
                    lastEvaluationTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 10240
                      type: string
                    nodeName:
                      type: string
                    reason:
                      type: string
                  required:
                  - lastEvaluationTime
                  - message
                  - nodeName
                  - reason
                  type: object
                type: array
              nodeEvaluations:
                items:
                  description: NodeEvaluation is how one node stands.
                  properties:
                    conditionResults:
                      items:
                        description: ConditionResult is a requirement, and what the
                          node has. A missing condition shows as Unknown.
                        properties:
                          currentStatus:
                            type: string
                          defaultStatus:
                            description: DefaultStatus stands in for a condition that
                              the node does not have. The default is Unknown.
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          requiredStatus:
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            maxLength: 316
                            minLength: 1
                            type: string
                        required:
                        - currentStatus
                        - requiredStatus
                        - type
                        type: object
                      type: array
                    lastEvaluationTime:
                      description: LastEvaluationTime is when the rest last changed.
                      format: date-time
                      type: string
                    nodeName:
                      type: string
                    taintStatus:
                      type: string
                  required:
                  - conditionResults
                  - lastEvaluationTime
                  - nodeName
                  - taintStatus
                  type: object
                type: array
              observedGeneration:
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.enforcementMode
    - jsonPath: .spec.taint.key
    - jsonPath: .spec.dryRun
    served: true
    storage: true
    subresources:
      status: {}
