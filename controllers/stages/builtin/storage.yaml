# These Stages answer every claim in a cluster, so they are only for one that has no real storage.

# Makes a volume that is reserved for a claim. The controller manager binds the two.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: builtin-claim-provision
spec:
  resourceRef: {kind: PersistentVolumeClaim}
  weight: -1
  selector:
    matchExpressions:
      - {key: .status.phase, operator: In, values: [Pending]}
      - {key: '.metadata.deletionTimestamp, .spec.volumeName, .spec.selector', operator: DoesNotExist}
      # An empty class asks for a volume that someone else makes.
      - {key: .spec.storageClassName, operator: NotIn, values: [""]}
      - {key: '.metadata.annotations["crdlink.dev/manual-status"]', operator: NotIn, values: ["true"]}
  delay:
    # An existing volume gets its chance, unless the controller manager has already found that none fits.
    durationMilliseconds: 1000
    durationFrom:
      expressionFrom: '.metadata.annotations["volume.kubernetes.io/storage-provisioner"] | values | "0s"'
  steps:
    - apply:
        type: create
        template: |
          {{- $class := dig "annotations" "volume.beta.kubernetes.io/storage-class" .spec.storageClassName .metadata }}
          apiVersion: v1
          kind: PersistentVolume
          metadata:
            name: pvc-{{ .metadata.uid }}
            labels: {crdlink.dev/simulated: "true"}
            annotations: {pv.kubernetes.io/provisioned-by: simulated.crdlink.dev}
          spec:
            claimRef:
              apiVersion: v1
              kind: PersistentVolumeClaim
              namespace: {{ Quote .metadata.namespace }}
              name: {{ Quote .metadata.name }}
              uid: {{ Quote .metadata.uid }}
            capacity: {storage: {{ Quote .spec.resources.requests.storage }}}
            accessModes: {{ toJson .spec.accessModes }}
            volumeMode: {{ toJson .spec.volumeMode }}
            storageClassName: {{ toJson $class }}
            volumeAttributesClassName: {{ or .spec.volumeAttributesClassName nil | toJson }}
            persistentVolumeReclaimPolicy: {{ ReclaimPolicyOf (or $class "") }}
            csi: {driver: simulated.crdlink.dev, volumeHandle: {{ Quote .metadata.uid }}}
---
# Removes a volume that the Stage above made, once its claim is gone.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: builtin-volume-delete
spec:
  resourceRef: {kind: PersistentVolume}
  weight: -1
  selector:
    matchAnnotations: {pv.kubernetes.io/provisioned-by: simulated.crdlink.dev}
    matchExpressions:
      - {key: .status.phase, operator: In, values: [Released]}
      - {key: .spec.persistentVolumeReclaimPolicy, operator: In, values: [Delete]}
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
  next:
    delete: true
