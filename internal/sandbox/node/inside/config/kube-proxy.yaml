apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: {{.ProxyKubeconfig}} }
mode: nftables
bindAddress: {{.NodeIP}}
clusterCIDR: {{.PodNetwork}}
nftables: {minSyncPeriod: 100ms}
oomScoreAdj: 1000
# These are the host's settings.
conntrack: {maxPerCore: 0, min: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
