apiVersion: web.example.com/v1
kind: Site
metadata:
  name: shop
spec:
  host: shop.example.com
  image: example.com/site-server
  replicas: 2
