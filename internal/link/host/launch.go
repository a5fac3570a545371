package host

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/internal/link/host/container"
)

// launch is all that a process is started with.
type launch struct {
	// template stands for the workload's pod template. It may be set even if the rest could not be worked out.
	template string
	// shownArgs is args without the values of variables, which may be Secrets.
	args, shownArgs []string
	env             []string
	mounts          []container.Mount
	probes          probes
	// identity is nil for a program that runs as the user.
	identity *identity
	podName  string
	notes    []string
}

// prepare reads what the process needs, and brings its files up to date.
func (r *runner) prepare(ctx context.Context) (launch, error) {
	if r.pod != nil {
		return r.pod.prepare(ctx)
	}
	next := launch{env: slices.Concat(os.Environ(), variables(r.Env), []string{"KUBECONFIG=" + r.group.options.Kubeconfig})}
	err := next.probes.addReadiness(r.Process, &corev1.Container{ReadinessProbe: r.Probe})
	return next, err
}

func variables(values map[string]string) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, name+"="+values[name])
	}
	return env
}

// inherited leaves out what would lead a client to the cluster of a pod in which Tilt itself runs.
func inherited() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "KUBERNETES_SERVICE_") })
}
