apiVersion: v1
kind: Pod
metadata: {name: leaving, labels: {chaos: crash}, deletionTimestamp: "2006-01-02T15:04:35Z"}
status: {phase: Running}
