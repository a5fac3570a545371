apiVersion: apps/v1
kind: Deployment
metadata:
  name: crdlink
spec:
  template:
    spec:
      containers:
        - name: manager
          args: [--controllers=runners]
          env:
            - name: GITHUB_TOKEN
              valueFrom: {secretKeyRef: {name: controller-manager, key: github_token, optional: true}}
            - name: GITHUB_APP_ID
              valueFrom: {secretKeyRef: {name: controller-manager, key: github_app_id, optional: true}}
            - name: GITHUB_APP_INSTALLATION_ID
              valueFrom: {secretKeyRef: {name: controller-manager, key: github_app_installation_id, optional: true}}
            - name: GITHUB_APP_PRIVATE_KEY
              valueFrom: {secretKeyRef: {name: controller-manager, key: github_app_private_key, optional: true}}
            - name: GITHUB_WEBHOOK_SECRET_TOKEN
              valueFrom: {secretKeyRef: {name: controller-manager, key: github_webhook_secret_token, optional: true}}
