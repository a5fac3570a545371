---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: horizontalrunnerautoscalers.actions.summerwind.dev
spec:
  group: actions.summerwind.dev
  names:
    kind: HorizontalRunnerAutoscaler
    listKind: HorizontalRunnerAutoscalerList
    plural: horizontalrunnerautoscalers
    shortNames:
    - hra
    singular: horizontalrunnerautoscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.minReplicas
      name: Min
      type: integer
    - jsonPath: .spec.maxReplicas
      name: Max
      type: integer
    - jsonPath: .status.desiredReplicas
      name: Desired
      type: integer
    - jsonPath: .status.scheduledOverridesSummary
      name: Schedule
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
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              capacityReservations:
                items:
                  properties:
                    effectiveTime:
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                    expirationTime:
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                    name:
                      type: string
                    replicas:
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                  type: object
                type: array
              githubAPICredentialsFrom:
                properties:
                  secretRef:
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                type: object
              maxReplicas:
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              metrics:
                items:
                  properties:
                    repositoryNames:
                      items:
                        type: string
                      type: array
                    scaleDownAdjustment:
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    scaleDownFactor:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a number that is not negative, such as '0.5'
                        rule: self.matches('^(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?)?$')
                    scaleDownThreshold:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a number that is not negative, such as '0.5'
                        rule: self.matches('^(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?)?$')
                    scaleUpAdjustment:
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    scaleUpFactor:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a number that is not negative, such as '0.5'
                        rule: self.matches('^(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?)?$')
                    scaleUpThreshold:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a number that is not negative, such as '0.5'
                        rule: self.matches('^(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?)?$')
                    type:
                      enum:
                      - PercentageRunnersBusy
                      - TotalNumberOfQueuedAndInProgressWorkflowRuns
                      type: string
                  required:
                  - type
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .scaleUpAdjustment
                    message: set scaleUpFactor or scaleUpAdjustment, not both
                    rule: '!has(self.scaleUpFactor) || size(self.scaleUpFactor) ==
                      0 || self.?scaleUpAdjustment.orValue(0) == 0'
                  - fieldPath: .scaleDownAdjustment
                    message: set scaleDownFactor or scaleDownAdjustment, not both
                    rule: '!has(self.scaleDownFactor) || size(self.scaleDownFactor)
                      == 0 || self.?scaleDownAdjustment.orValue(0) == 0'
                  - fieldPath: .scaleDownThreshold
                    message: scaleDownThreshold (default 0.3) must not exceed scaleUpThreshold
                      (default 0.8)
                    rule: 'has(self.scaleUpThreshold) && !self.scaleUpThreshold.matches(''^(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?)?$'')
                      || has(self.scaleDownThreshold) && !self.scaleDownThreshold.matches(''^(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?)?$'')
                      || (!has(self.scaleDownThreshold) || size(self.scaleDownThreshold)
                      == 0 ? 0.3 : double(self.scaleDownThreshold)) <= (!has(self.scaleUpThreshold)
                      || size(self.scaleUpThreshold) == 0 ? 0.8 : double(self.scaleUpThreshold))'
                maxItems: 2
                type: array
                x-kubernetes-validations:
                - message: the only pair is PercentageRunnersBusy, then TotalNumberOfQueuedAndInProgressWorkflowRuns
                  rule: size(self) < 2 || self[0].type == 'PercentageRunnersBusy'
                    && self[1].type != self[0].type
              minReplicas:
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              scaleDownDelaySecondsAfterScaleOut:
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              scaleTargetRef:
                properties:
                  kind:
                    enum:
                    - ""
                    - RunnerDeployment
                    - RunnerSet
                    type: string
                  name:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              scaleUpTriggers:
                items:
                  properties:
                    amount:
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    duration:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration such as 90s, 30m or 1h30m
                        rule: self.matches('^(0|([0-9]+([.][0-9]+)?(h|m|s|ms))+)$')
                          && duration(self) >= duration('0s')
                    githubEvent:
                      properties:
                        checkRun:
                          properties:
                            names:
                              items:
                                type: string
                              type: array
                            repositories:
                              items:
                                type: string
                              type: array
                            status:
                              type: string
                            types:
                              items:
                                type: string
                              type: array
                          type: object
                        pullRequest:
                          properties:
                            branches:
                              items:
                                type: string
                              type: array
                            types:
                              items:
                                type: string
                              type: array
                          type: object
                        push:
                          type: object
                        workflowJob:
                          type: object
                      type: object
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-validations:
                - message: a workflowJob trigger must be the only trigger
                  rule: size(self) < 2 || !self.exists(t, has(t.githubEvent) && has(t.githubEvent.workflowJob))
              scheduledOverrides:
                items:
                  properties:
                    endTime:
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                    minReplicas:
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    recurrenceRule:
                      properties:
                        frequency:
                          enum:
                          - ""
                          - Daily
                          - Weekly
                          - Monthly
                          - Yearly
                          type: string
                        untilTime:
                          format: date-time
                          pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]([01]\d|2[0-3]):[0-5]\d)$
                          type: string
                      type: object
                    startTime:
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                  required:
                  - endTime
                  - startTime
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .endTime
                    message: must be after startTime
                    rule: self.endTime > self.startTime
                  - fieldPath: .endTime
                    message: a window must be no longer than the period of recurrenceRule.frequency
                    rule: '!(self.?recurrenceRule.?frequency.orValue(''Never'') in
                      [''Daily'', ''Weekly'', ''Monthly'', ''Yearly'']) || self.endTime
                      <= self.startTime + duration({''Daily'': ''24h'', ''Weekly'':
                      ''168h'', ''Monthly'': ''744h'', ''Yearly'': ''8784h''}[self.recurrenceRule.frequency])'
                maxItems: 500
                type: array
            required:
            - maxReplicas
            - minReplicas
            - scaleTargetRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .minReplicas
              message: must not exceed maxReplicas
              rule: self.minReplicas <= self.maxReplicas
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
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
              desiredReplicas:
                format: int32
                type: integer
              lastSuccessfulScaleOutTime:
                format: date-time
                type: string
              metricReplicas:
                format: int32
                type: integer
              observedGeneration:
                format: int64
                type: integer
              scheduledOverridesSummary:
                type: string
              warnings:
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
