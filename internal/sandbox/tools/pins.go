package tools

import "fmt"

const (
	tiltVersion       = "0.36.3"
	kubernetesVersion = "1.34.3"
	// oldestKubernetes is the oldest that conda-forge has of those that our CRDs install on.
	oldestKubernetes  = "1.30.3"
	linterVersion     = "2.12.2"
	actionlintVersion = "1.7.12"
	helmVersion       = "4.2.0"
	kustomizeVersion  = "5.8.1"
)

// Tool is one pinned executable, and the two places to get it.
type Tool struct {
	Name, Version string

	condaPackage string
	// url is the maker's download, or empty if there is none for the platform.
	url string
	// checksumsURL holds the download's SHA-256, alone or in the format of sha256sum.
	checksumsURL string
	// member is the executable's path if the download is a .tar.gz.
	member string
	// goPackage is built, in place of a conda package, where Go is installed.
	goPackage string
}

// ControlPlane lists what a sandbox runs.
func ControlPlane(goos, goarch string) []Tool { return controlPlane(kubernetesVersion, goos, goarch) }

// OldestControlPlane is the other one that this repository's tests run on.
func OldestControlPlane(goos, goarch string) []Tool {
	return controlPlane(oldestKubernetes, goos, goarch)
}

func controlPlane(version, goos, goarch string) []Tool {
	var tools []Tool
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		tool := kubernetes(name, "kubernetes-server", version, goos, goarch)
		if goos != "linux" {
			tool.url = ""
		}
		tools = append(tools, tool)
	}
	return tools
}

// All lists what this repository's demo, tests and lint need.
func All(goos, goarch string) []Tool {
	return append(ControlPlane(goos, goarch),
		kubernetes("kubectl", "kubernetes-client", kubernetesVersion, goos, goarch),
		tilt(goos, goarch), linter(goos, goarch), actionlint(goos, goarch), helm(goos, goarch), kustomize(goos, goarch))
}

func kubernetes(name, condaPackage, version, goos, goarch string) Tool {
	url := fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/%s/%s/%s", version, goos, goarch, name)
	return Tool{Name: name, Version: version, condaPackage: condaPackage, url: url, checksumsURL: url + ".sha256"}
}

func tilt(goos, goarch string) Tool {
	if goos == "darwin" {
		goos = "mac"
	}
	if goarch == "amd64" {
		goarch = "x86_64"
	}
	release := "https://github.com/tilt-dev/tilt/releases/download/v" + tiltVersion + "/"
	return Tool{
		Name: "tilt", Version: tiltVersion, condaPackage: "tilt",
		url:          release + fmt.Sprintf("tilt.%s.%s.%s.tar.gz", tiltVersion, goos, goarch),
		checksumsURL: release + "checksums.txt",
		member:       "tilt",
	}
}

func linter(goos, goarch string) Tool {
	release := "https://github.com/golangci/golangci-lint/releases/download/v" + linterVersion + "/"
	archive := fmt.Sprintf("golangci-lint-%s-%s-%s", linterVersion, goos, goarch)
	return Tool{
		Name: "golangci-lint", Version: linterVersion, condaPackage: "golangci-lint",
		url:          release + archive + ".tar.gz",
		checksumsURL: release + "golangci-lint-" + linterVersion + "-checksums.txt",
		member:       archive + "/golangci-lint",
	}
}

func actionlint(goos, goarch string) Tool {
	release := "https://github.com/rhysd/actionlint/releases/download/v" + actionlintVersion + "/actionlint_" + actionlintVersion
	return Tool{
		Name: "actionlint", Version: actionlintVersion, condaPackage: "actionlint",
		url:          release + fmt.Sprintf("_%s_%s.tar.gz", goos, goarch),
		checksumsURL: release + "_checksums.txt",
		member:       "actionlint",
	}
}

func helm(goos, goarch string) Tool {
	url := fmt.Sprintf("https://get.helm.sh/helm-v%s-%s-%s.tar.gz", helmVersion, goos, goarch)
	return Tool{
		Name: "helm", Version: helmVersion, condaPackage: "kubernetes-helm",
		url:          url,
		checksumsURL: url + ".sha256sum",
		member:       goos + "-" + goarch + "/helm",
	}
}

func kustomize(goos, goarch string) Tool {
	release := "https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv" + kustomizeVersion + "/"
	return Tool{
		Name: "kustomize", Version: kustomizeVersion, condaPackage: "kustomize",
		url:          release + fmt.Sprintf("kustomize_v%s_%s_%s.tar.gz", kustomizeVersion, goos, goarch),
		checksumsURL: release + "checksums.txt",
		member:       "kustomize",
	}
}
