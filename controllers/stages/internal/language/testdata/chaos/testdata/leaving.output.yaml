apiGroup: v1
kind: Pod
name: leaving
stages:
  - {stage: remove, weight: 0, delay: [30000000000], next: [{kind: delete}]}
