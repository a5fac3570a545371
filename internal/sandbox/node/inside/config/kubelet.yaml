apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://{{.Containerd}}
staticPodPath: {{.Manifests}}
clusterDomain: cluster.local
clusterDNS: [{{.DNS}}]
tlsCertFile: {{.Serving}}
tlsPrivateKeyFile: {{.Serving}}
authentication:
  x509: {clientCAFile: {{.ClientCA}} }
serializeImagePulls: false
registryPullQPS: 0
maxPods: 250
volumePluginDir: /var/lib/kubelet/volume-plugins

# The node has no cgroups of its own.
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
makeIPTablesUtilChains: false

# The disk and the memory are the host's, so a full one is no reason to evict pods or to delete images.
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
