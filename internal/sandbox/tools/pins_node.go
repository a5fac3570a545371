package tools

import "fmt"

const (
	containerdVersion = "2.2.10"
	runcVersion       = "1.4.1"
	cniVersion        = "1.9.1"
	coreDNSVersion    = "1.8.4"
	slirpVersion      = "1.1.8"
	koVersion         = "0.18.1"
)

// NodeFolder is the folder, among other tools, for those of Node. They stay off PATH, since none may run outside the node's namespaces.
const NodeFolder = "node"

// NodeRelease names a set of Node's pins.
const NodeRelease = kubernetesVersion + "-" + containerdVersion

// Node lists what a node with real pods runs. That is always on Linux.
func Node(goarch string) []Tool {
	tools := []Tool{
		kubernetes("kubelet", "kubernetes-node", kubernetesVersion, "linux", goarch), kubernetes("kube-proxy", "kubernetes-node", kubernetesVersion, "linux", goarch),
		runc(goarch), coreDNS(goarch), slirp(goarch),
	}
	for _, name := range []string{"containerd", "containerd-shim-runc-v2", "ctr"} {
		tools = append(tools, containerd(name, goarch))
	}
	for _, plugin := range [][2]string{{"main", "ptp"}, {"main", "loopback"}, {"ipam", "host-local"}, {"meta", "portmap"}} {
		tools = append(tools, cniPlugin(plugin[0], plugin[1], goarch))
	}
	return tools
}

func containerd(name, goarch string) Tool {
	url := fmt.Sprintf("https://github.com/containerd/containerd/releases/download/v%[1]s/containerd-static-%[1]s-linux-%[2]s.tar.gz", containerdVersion, goarch)
	return Tool{
		Name: name, Version: containerdVersion, goPackage: "github.com/containerd/containerd/v2/cmd/" + name,
		url: url, checksumsURL: url + ".sha256sum", member: "bin/" + name,
	}
}

// cniPlugin does without conda-forge's build, which needs iptables.
func cniPlugin(folder, name, goarch string) Tool {
	url := fmt.Sprintf("https://github.com/containernetworking/plugins/releases/download/v%[1]s/cni-plugins-linux-%[2]s-v%[1]s.tgz", cniVersion, goarch)
	return Tool{
		Name: name, Version: cniVersion, goPackage: "github.com/containernetworking/plugins/plugins/" + folder + "/" + name,
		url: url, checksumsURL: url + ".sha256", member: name,
	}
}

func runc(goarch string) Tool {
	release := "https://github.com/opencontainers/runc/releases/download/v" + runcVersion + "/"
	return Tool{Name: "runc", Version: runcVersion, condaPackage: "runc", url: release + "runc." + goarch, checksumsURL: release + "runc.sha256sum"}
}

func coreDNS(goarch string) Tool {
	url := fmt.Sprintf("https://github.com/coredns/coredns/releases/download/v%[1]s/coredns_%[1]s_linux_%[2]s.tgz", coreDNSVersion, goarch)
	return Tool{Name: "coredns", Version: coreDNSVersion, condaPackage: "coredns", url: url, checksumsURL: url + ".sha256", member: "coredns"}
}

func slirp(goarch string) Tool {
	release := "https://github.com/rootless-containers/slirp4netns/releases/download/v" + slirpVersion + "/"
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[goarch]
	return Tool{Name: "slirp4netns", Version: slirpVersion, condaPackage: "slirp4netns", url: release + "slirp4netns-" + machine, checksumsURL: release + "SHA256SUMS"}
}

// Ko builds images of Go programs without Docker.
func Ko(goarch string) Tool {
	release := "https://github.com/ko-build/ko/releases/download/v" + koVersion + "/"
	machine := map[string]string{"amd64": "x86_64", "arm64": "arm64"}[goarch]
	return Tool{
		Name: "ko", Version: koVersion, condaPackage: "ko",
		url: release + fmt.Sprintf("ko_%s_Linux_%s.tar.gz", koVersion, machine), checksumsURL: release + "checksums.txt", member: "ko",
	}
}
