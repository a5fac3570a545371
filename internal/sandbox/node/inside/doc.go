// Package inside is the first process of a node with real pods. It makes the node's file system and network, and runs
// containerd, the kubelet, kube-proxy and CoreDNS. On a host's own network those would rewrite its mounts and its firewall,
// so it refuses to run anywhere but in new namespaces.
package inside
