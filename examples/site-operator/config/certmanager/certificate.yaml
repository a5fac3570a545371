apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: selfsigned-issuer
  namespace: system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: serving-cert
  namespace: system
spec:
  # These names have the prefix and the namespace that ../default gives.
  dnsNames: [site-webhook-service.site-system.svc]
  issuerRef: {kind: Issuer, name: site-selfsigned-issuer}
  secretName: webhook-server-cert
