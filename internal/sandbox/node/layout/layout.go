// Package layout holds what the sandbox and the inside of its real node agree on.
package layout

import "net/netip"

// Name is the node's, and its host name.
const Name = "real-0"

// The node's network. Simulated nodes have 10.128.0.0/9, and the uplink has 10.0.2.0/24.
var (
	NodeIP         = netip.MustParseAddr("10.89.0.1")
	PodNetwork     = netip.MustParsePrefix("10.88.0.0/16")
	ServiceNetwork = netip.MustParsePrefix("10.96.0.0/16")
	// APIServiceIP and DNSServiceIP are where every cluster has them.
	APIServiceIP = netip.MustParseAddr("10.96.0.1")
	DNSServiceIP = netip.MustParseAddr("10.96.0.10")
)

// The uplink's device, and the address at which it answers for the host's resolver.
const (
	UplinkDevice   = "uplink0"
	UplinkResolver = "10.0.2.3"
)

// APIPort is where the API server is reached at NodeIP.
const APIPort = 6443

// Folders in the sandbox's.
const (
	// SharedFolder holds the node's credentials, sockets and logs.
	SharedFolder = "node"
	// RootFolder is the node's file system. Its files may belong to subordinate users.
	RootFolder = "node-root"
	// ManifestsFolder is the node's /etc/kubernetes/manifests.
	ManifestsFolder = "manifests"
)

// Files in SharedFolder.
const (
	APISocket        = "apiserver.sock"
	RegistrySocket   = "registry.sock"
	DialSocket       = "dial.sock"
	ContainerdSocket = "containerd.sock"

	KubeletKubeconfig = "kubelet.kubeconfig"
	ProxyKubeconfig   = "kube-proxy.kubeconfig"
	// AddOnsKubeconfig is for CoreDNS and the provisioner of volumes.
	AddOnsKubeconfig = "add-ons.kubeconfig"
	KubeletServing   = "kubelet.pem"
	// SnapshotterFile holds the name of the one that containerd uses.
	SnapshotterFile = "snapshotter"
	KubeletClientCA = "kubelet-client-ca.crt"
)

// The hidden commands of crdlink-sandbox that run in the node's user namespace.
const (
	InitCommand   = "node-init"
	BundleCommand = "node-bundle"
	RemoveCommand = "node-remove"
)

// StorageClass is the default one, and Provisioner its provisioner.
const (
	StorageClass = "standard"
	Provisioner  = "crdlink.dev/folders"
)

// Settings is the first line that the node's first process reads. It starts the kubelet after a second line, and ends with its input.
type Settings struct {
	// Dir is the sandbox's folder, and Tools that of the node's programs.
	Dir, Tools string
	// HostNamespaces holds the links in /proc/self/ns of the process that has started the node.
	HostNamespaces map[string]string
	RegistryPort   int
	PauseImage     string
	Offline        bool
	// Proxies holds the host's variables for them.
	Proxies []string
}

// Namespaces are those that the node has of its own.
var Namespaces = []string{"user", "mnt", "net", "pid", "uts", "ipc"}

// SystemPath is where the node finds the host's programs.
var SystemPath = []string{"/usr/sbin", "/usr/bin", "/sbin", "/bin"}
