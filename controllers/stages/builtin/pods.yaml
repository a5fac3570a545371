# A pod's status is written by the Stage in internal/lifecycle.

# Confirms a deletion once the containers have stopped, without waiting out the grace period.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: builtin-pod-delete
spec:
  resourceRef: {kind: Pod}
  weight: -1
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
      - key: |
          (.metadata.finalizers == null or .metadata.deletionGracePeriodSeconds != 0) and
          ((.status.phase | IN("Pending", "Running") | not) or .metadata.annotations["crdlink.dev/manual-status"] == "true")
        operator: In
        values: ["true"]
  next:
    delete: true
