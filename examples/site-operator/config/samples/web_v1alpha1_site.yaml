# The cluster stores v1, so this one passes through the conversion webhook.
apiVersion: web.example.com/v1alpha1
kind: Site
metadata:
  name: blog
spec:
  domain: blog.example.com
  server: example.com/site-server
