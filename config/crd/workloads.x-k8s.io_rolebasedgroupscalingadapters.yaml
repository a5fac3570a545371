---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rolebasedgroupscalingadapters.workloads.x-k8s.io
spec:
  group: workloads.x-k8s.io
  names:
    kind: RoleBasedGroupScalingAdapter
    listKind: RoleBasedGroupScalingAdapterList
    plural: rolebasedgroupscalingadapters
    shortNames:
    - rbgsa
    singular: rolebasedgroupscalingadapter
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: RoleBasedGroupScalingAdapter gives one role a scale subresource,
          for an autoscaler to drive.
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
            description: AdapterSpec names a role, and the replicas wanted for it.
            properties:
              replicas:
                description: Replicas is copied from the role on binding. Later changes
                  are written to the role.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              scaleTargetRef:
                description: ScaleTarget is a role of a group in the same namespace.
                properties:
                  name:
                    minLength: 1
                    type: string
                  role:
                    minLength: 1
                    type: string
                required:
                - name
                - role
                type: object
            required:
            - scaleTargetRef
            type: object
          status:
            description: AdapterStatus mirrors the role.
            properties:
              lastScaleTime:
                format: date-time
                type: string
              observedGeneration:
                format: int64
                type: integer
              phase:
                type: string
              readyReplicas:
                format: int32
                type: integer
              replicas:
                format: int32
                type: integer
              selector:
                description: Selector finds one pod of each instance, or every pod
                  of custom components.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
