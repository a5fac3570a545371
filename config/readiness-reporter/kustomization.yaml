# Set the image first: kustomize edit set image crdlink=IMAGE
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - reporter.yaml
