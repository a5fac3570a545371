package sandbox

import (
	"path/filepath"
	"strconv"

	"github.com/crdlink/crdlink/internal/sandbox/egress"
	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

func apiServerFlags(dir string, port int, etcdURL string, extra []string) []string {
	return append([]string{
		"--bind-address=" + loopback,
		"--secure-port=" + strconv.Itoa(port),
		// Endpoints may not hold a loopback address. With real pods, the sandbox writes them itself.
		"--advertise-address=" + loopback,
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=" + layout.ServiceNetwork.String(),
		"--allow-privileged",
		"--profiling=false",
		egress.APIServerFlag(dir),

		"--tls-cert-file=" + filepath.Join(dir, servingKeyFile),
		"--tls-private-key-file=" + filepath.Join(dir, servingKeyFile),
		"--client-ca-file=" + filepath.Join(dir, clusterCAFile),
		"--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=" + filepath.Join(dir, tokenKeyFile),
		"--service-account-signing-key-file=" + filepath.Join(dir, tokenKeyFile),

		"--requestheader-client-ca-file=" + filepath.Join(dir, proxyCAFile),
		"--requestheader-allowed-names=" + apiServer,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + filepath.Join(dir, proxyKeyFile),
		"--proxy-client-key-file=" + filepath.Join(dir, proxyKeyFile),

		"--etcd-servers=" + etcdURL,
		"--etcd-cafile=" + filepath.Join(dir, backendCAFile),
		"--etcd-certfile=" + filepath.Join(dir, backendKeyFile),
		"--etcd-keyfile=" + filepath.Join(dir, backendKeyFile),

		"--kubelet-preferred-address-types=" + kubeletAddressType + ",InternalIP",
		"--kubelet-certificate-authority=" + filepath.Join(dir, backendCAFile),
		"--kubelet-client-certificate=" + filepath.Join(dir, backendKeyFile),
		"--kubelet-client-key=" + filepath.Join(dir, backendKeyFile),
	}, extra...)
}

func controllerManagerFlags(dir string) []string {
	return append(controllerFlags("/dev/stdin"),
		// There is nothing to attach, and that controller would create a folder in /usr/libexec.
		"--controllers=*,-persistentvolume-attach-detach-controller",
		"--root-ca-file="+filepath.Join(dir, clusterCAFile),
		"--cluster-signing-cert-file="+filepath.Join(dir, clusterCAFile),
		"--cluster-signing-key-file="+filepath.Join(dir, clusterCAKeyFile),
		"--service-account-private-key-file="+filepath.Join(dir, tokenKeyFile),
	)
}

func schedulerFlags(dir string) []string {
	return controllerFlags(filepath.Join(dir, kubeconfigFile))
}

func controllerFlags(kubeconfig string) []string {
	return []string{
		"--kubeconfig=" + kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
	}
}
