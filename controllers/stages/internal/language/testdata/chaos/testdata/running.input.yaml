apiVersion: v1
kind: Pod
metadata: {name: running, labels: {chaos: crash}, annotations: {odds: "20", code: "137"}}
spec: {nodeName: a, containers: [{name: "y"}]}
status: {phase: Running}
