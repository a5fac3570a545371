apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata: {name: pool}
spec: {template: {spec: {repository: example/app}}}
