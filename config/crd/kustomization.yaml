apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kwok.x-k8s.io_clusterlogs.yaml
  - kwok.x-k8s.io_clusterportforwards.yaml
  - kwok.x-k8s.io_clusterresourceusages.yaml
  - kwok.x-k8s.io_logs.yaml
  - kwok.x-k8s.io_metrics.yaml
  - kwok.x-k8s.io_portforwards.yaml
  - kwok.x-k8s.io_resourceusages.yaml
  - kwok.x-k8s.io_stages.yaml
  - actions.summerwind.dev_horizontalrunnerautoscalers.yaml
  - actions.summerwind.dev_runnerdeployments.yaml
  - actions.summerwind.dev_runnerreplicasets.yaml
  - actions.summerwind.dev_runners.yaml
  - readiness.node.x-k8s.io_nodereadinessrules.yaml
  - workloads.x-k8s.io_rolebasedgroups.yaml
  - workloads.x-k8s.io_rolebasedgroupscalingadapters.yaml
