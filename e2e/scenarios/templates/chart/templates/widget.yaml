apiVersion: example.test/v1
kind: Widget
metadata:
  name: {{ .Values.name }}
spec:
  size: 1
