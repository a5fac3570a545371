apiVersion: example.test/v1
kind: Widget
metadata:
  name: w
spec:
  size: {{ .Values.size | default 1 }}
