---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: stages.kwok.x-k8s.io
spec:
  group: kwok.x-k8s.io
  names:
    kind: Stage
    listKind: StageList
    plural: stages
    singular: stage
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.resourceRef.kind
      name: Acts on
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Stage is one transition in the simulated life of an object: which objects it fits, how long they wait, and what
          then happens to them.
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
            description: StageSpec describes a transition.
            properties:
              delay:
                description: Delay is the time between the match and the actions.
                properties:
                  durationFrom:
                    description: DurationFrom reads the lower end from the object,
                      as a Go duration or an RFC 3339 time.
                    properties:
                      cel:
                        description: CEL is a CEL expression.
                        properties:
                          expression:
                            description: Expression is evaluated against the object.
                            type: string
                        required:
                        - expression
                        type: object
                      expressionFrom:
                        description: ExpressionFrom is a jq expression.
                        type: string
                      jq:
                        description: JQ is a jq expression.
                        properties:
                          expression:
                            description: Expression is evaluated against the object.
                            type: string
                        required:
                        - expression
                        type: object
                    type: object
                  durationMilliseconds:
                    description: DurationMilliseconds is the lower end.
                    format: int64
                    type: integer
                  jitterDurationFrom:
                    description: JitterDurationFrom reads the upper end from the object,
                      as a Go duration or an RFC 3339 time.
                    properties:
                      cel:
                        description: CEL is a CEL expression.
                        properties:
                          expression:
                            description: Expression is evaluated against the object.
                            type: string
                        required:
                        - expression
                        type: object
                      expressionFrom:
                        description: ExpressionFrom is a jq expression.
                        type: string
                      jq:
                        description: JQ is a jq expression.
                        properties:
                          expression:
                            description: Expression is evaluated against the object.
                            type: string
                        required:
                        - expression
                        type: object
                    type: object
                  jitterDurationMilliseconds:
                    description: JitterDurationMilliseconds is the upper end.
                    format: int64
                    type: integer
                type: object
              immediateNextStage:
                description: ImmediateNextStage evaluates the answer to the last patch
                  without waiting for the watch to deliver it.
                type: boolean
              next:
                description: Next is the older form of Steps.
                properties:
                  delete:
                    description: Delete deletes the object with no grace period.
                    type: boolean
                  event:
                    description: Event records an Event about the object.
                    properties:
                      message:
                        description: Message is literal text, not a template.
                        type: string
                      reason:
                        description: Reason is a short cause in camel case.
                        type: string
                      type:
                        description: Type is Normal or Warning. Events of other types
                          are dropped.
                        type: string
                    type: object
                  finalizers:
                    description: Finalizers edits the object's finalizers.
                    properties:
                      add:
                        description: Add lists finalizers to append when they are
                          missing.
                        items:
                          description: Finalizer is one entry of metadata.finalizers.
                          properties:
                            value:
                              description: Value is the finalizer's name.
                              type: string
                          type: object
                        type: array
                      empty:
                        description: Empty takes away every finalizer.
                        type: boolean
                      remove:
                        description: Remove lists finalizers to take away.
                        items:
                          description: Finalizer is one entry of metadata.finalizers.
                          properties:
                            value:
                              description: Value is the finalizer's name.
                              type: string
                          type: object
                        type: array
                    type: object
                  patches:
                    description: Patches change the object. When there are any, StatusTemplate
                      is ignored.
                    items:
                      description: Patch is a change to the matched object.
                      properties:
                        impersonation:
                          description: Impersonation is the user who sends the patch.
                          properties:
                            username:
                              description: Username is the user's name.
                              type: string
                          required:
                          - username
                          type: object
                        root:
                          description: Root is a top-level field, such as status,
                            that the patch is relative to.
                          type: string
                        subresource:
                          description: Subresource receives the patch in place of
                            the main resource.
                          type: string
                        template:
                          description: Template is a Go template over the object that
                            renders the patch as YAML.
                          type: string
                        type:
                          description: Type is strategic by default for Pods and Nodes,
                            and merge for other kinds.
                          enum:
                          - json
                          - merge
                          - strategic
                          type: string
                      type: object
                    type: array
                  statusPatchAs:
                    description: StatusPatchAs is the user who sends StatusTemplate.
                    properties:
                      username:
                        description: Username is the user's name.
                        type: string
                    required:
                    - username
                    type: object
                  statusSubresource:
                    description: StatusSubresource receives StatusTemplate. It is
                      status by default; an empty string is the main resource.
                    type: string
                  statusTemplate:
                    description: StatusTemplate is short for one patch whose root
                      is status.
                    type: string
                type: object
              resourceRef:
                description: ResourceRef is the kind that the Stage acts on.
                properties:
                  apiGroup:
                    default: v1
                    description: APIGroup is, despite its name, an apiVersion such
                      as v1 or apps/v1.
                    type: string
                  kind:
                    description: Kind is the kind's name, in any letter case.
                    type: string
                required:
                - kind
                type: object
              selector:
                description: Selector picks the objects. Without one the Stage matches
                  nothing; an empty one matches everything.
                properties:
                  matchAnnotations:
                    additionalProperties:
                      type: string
                    description: MatchAnnotations are annotations that the object
                      must have.
                    type: object
                  matchExpressions:
                    description: MatchExpressions are tests that the object must pass.
                    items:
                      description: MatchExpression is one test. JQ takes precedence
                        over the inline form, and both over CEL.
                      properties:
                        cel:
                          description: CEL is a boolean expression over self.
                          properties:
                            expression:
                              description: Expression is evaluated against the object.
                              type: string
                          required:
                          - expression
                          type: object
                        jq:
                          description: JQ is the same as the inline key, operator
                            and values.
                          properties:
                            key:
                              description: Key is a jq expression over the object.
                              type: string
                            operator:
                              description: Operator says how the outputs are tested.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: Values are required by In and NotIn, and
                                forbidden otherwise.
                              items:
                                type: string
                              type: array
                          type: object
                        key:
                          description: Key is a jq expression over the object.
                          type: string
                        operator:
                          description: Operator says how the outputs are tested.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: Values are required by In and NotIn, and forbidden
                            otherwise.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: MatchLabels are labels that the object must have.
                    type: object
                type: object
              steps:
                description: Steps are the actions, in order. When there are any,
                  Next is ignored.
                items:
                  description: Step holds actions, which run in the order event, finalizers,
                    delete, patch, apply.
                  properties:
                    apply:
                      description: Apply creates or changes another object.
                      properties:
                        impersonation:
                          description: Impersonation is the user who sends the requests.
                            It is ignored in Pod and Node Stages.
                          properties:
                            username:
                              description: Username is the user's name.
                              type: string
                          required:
                          - username
                          type: object
                        subresource:
                          description: Subresource is patched in place of the main
                            resource; nothing is then created.
                          type: string
                        template:
                          description: Template is a Go template over the matched
                            object that renders a whole object as YAML.
                          type: string
                        type:
                          description: |-
                            Type says how an existing object is patched; apply by default. With create, which kwok does not have, an
                            existing object is left alone.
                          enum:
                          - apply
                          - merge
                          - strategic
                          - create
                          type: string
                      type: object
                    delete:
                      description: Delete deletes the object with no grace period.
                        Only events run after it.
                      type: boolean
                    event:
                      description: Event records an Event about the object.
                      properties:
                        message:
                          description: Message is literal text, not a template.
                          type: string
                        reason:
                          description: Reason is a short cause in camel case.
                          type: string
                        type:
                          description: Type is Normal or Warning. Events of other
                            types are dropped.
                          type: string
                      type: object
                    finalizers:
                      description: Finalizers edits the object's finalizers.
                      properties:
                        add:
                          description: Add lists finalizers to append when they are
                            missing.
                          items:
                            description: Finalizer is one entry of metadata.finalizers.
                            properties:
                              value:
                                description: Value is the finalizer's name.
                                type: string
                            type: object
                          type: array
                        empty:
                          description: Empty takes away every finalizer.
                          type: boolean
                        remove:
                          description: Remove lists finalizers to take away.
                          items:
                            description: Finalizer is one entry of metadata.finalizers.
                            properties:
                              value:
                                description: Value is the finalizer's name.
                                type: string
                            type: object
                          type: array
                      type: object
                    patch:
                      description: Patch changes the object.
                      properties:
                        impersonation:
                          description: Impersonation is the user who sends the patch.
                          properties:
                            username:
                              description: Username is the user's name.
                              type: string
                          required:
                          - username
                          type: object
                        root:
                          description: Root is a top-level field, such as status,
                            that the patch is relative to.
                          type: string
                        subresource:
                          description: Subresource receives the patch in place of
                            the main resource.
                          type: string
                        template:
                          description: Template is a Go template over the object that
                            renders the patch as YAML.
                          type: string
                        type:
                          description: Type is strategic by default for Pods and Nodes,
                            and merge for other kinds.
                          enum:
                          - json
                          - merge
                          - strategic
                          type: string
                      type: object
                  type: object
                type: array
              weight:
                description: Weight is the Stage's share of the draw when several
                  Stages match.
                format: int64
                type: integer
              weightFrom:
                description: WeightFrom reads the weight from the object.
                properties:
                  cel:
                    description: CEL is a CEL expression.
                    properties:
                      expression:
                        description: Expression is evaluated against the object.
                        type: string
                    required:
                    - expression
                    type: object
                  expressionFrom:
                    description: ExpressionFrom is a jq expression.
                    type: string
                  jq:
                    description: JQ is a jq expression.
                    properties:
                      expression:
                        description: Expression is evaluated against the object.
                        type: string
                    required:
                    - expression
                    type: object
                type: object
            required:
            - resourceRef
            type: object
          status:
            description: StageStatus says whether the controller has loaded a Stage.
            properties:
              conditions:
                description: Conditions holds Ready, which is True while the Stage
                  is in force, and Stalled when it was refused.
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
                description: ObservedGeneration is the generation that the conditions
                  describe.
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
