{apiVersion: v1, kind: Pod, metadata: {name: worker}, spec: {containers: [{name: worker, image: example.com/worker}]}}
