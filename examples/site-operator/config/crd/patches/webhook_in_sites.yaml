apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.web.example.com
  annotations: {cert-manager.io/inject-ca-from: site-system/site-serving-cert}
spec:
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: site-system, name: site-webhook-service, path: /convert}
