package inside

import (
	"crypto/rand"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

const (
	containerdConfig = "/etc/containerd/config.toml"
	kubeletConfig    = "/etc/kubernetes/kubelet.yaml"
	proxyConfig      = "/etc/kubernetes/kube-proxy.yaml"
	dnsConfig        = "/etc/coredns/Corefile"
	registriesFolder = "/etc/containerd/certs.d"
	runtimeWrapper   = "/opt/crdlink/runc"
)

//go:embed config
var templates embed.FS

// writeConfiguration fills in the templates with nothing but numbers and our own constants.
func writeConfiguration(settings layout.Settings, snapshotter string) error {
	machineID := make([]byte, 16)
	_, _ = rand.Read(machineID) // it never fails
	resolver := layout.UplinkResolver
	if settings.Offline {
		resolver = layout.NodeIP.String()
	}
	values := map[string]string{
		"Name": layout.Name, "NodeIP": layout.NodeIP.String(), "PodNetwork": layout.PodNetwork.String(), "DNS": layout.DNSServiceIP.String(), "Resolver": resolver,
		"Registry": fmt.Sprint("127.0.0.1:", settings.RegistryPort), "Pause": settings.PauseImage, "Snapshotter": snapshotter,
		"Tools": toolsFolder, "Program": ownProgram, "Wrapper": runtimeWrapper, "Registries": registriesFolder, "Manifests": manifestsFolder, "BundleCommand": layout.BundleCommand,
		"Containerd": shared(layout.ContainerdSocket), "Serving": shared(layout.KubeletServing), "ClientCA": shared(layout.KubeletClientCA),
		"ProxyKubeconfig": shared(layout.ProxyKubeconfig), "AddOnsKubeconfig": shared(layout.AddOnsKubeconfig),
	}
	parsed, err := template.ParseFS(templates, "config/*")
	if err != nil {
		return err
	}
	parsed.Option("missingkey=error")
	files := map[string]string{
		"/etc/machine-id": hex.EncodeToString(machineID) + "\n", "/etc/hosts": "127.0.0.1 localhost\n" + values["NodeIP"] + " " + layout.Name + "\n",
		"/etc/passwd": "root:x:0:0::/root:/bin/sh\n", "/etc/group": "root:x:0:\n", "/etc/resolv.conf": "nameserver " + resolver + "\n",
		shared(layout.SnapshotterFile): snapshotter,
	}
	var errs []error
	for path, name := range map[string]string{
		containerdConfig: "containerd.toml", kubeletConfig: "kubelet.yaml", proxyConfig: "kube-proxy.yaml", dnsConfig: "Corefile",
		registriesFolder + "/_default/hosts.toml": "mirror.toml", "/etc/cni/net.d/10-sandbox.conflist": "cni.json", runtimeWrapper: "runc.sh",
	} {
		var text strings.Builder
		errs = append(errs, parsed.ExecuteTemplate(&text, name, values))
		files[path] = text.String()
	}
	for path, text := range files {
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	return errors.Join(append(errs, os.Chmod(runtimeWrapper, 0o755))...)
}
