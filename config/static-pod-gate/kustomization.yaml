# Set the image first: kustomize edit set image crdlink-detector=IMAGE
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - detector.yaml
  - rule.yaml
configMapGenerator:
  - name: static-pod-detector
    namespace: kube-system
    files: [monitor.json]
