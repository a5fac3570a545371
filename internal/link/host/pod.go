package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/host/container"
)

// MountsVariable holds the folder that stands for the container's "/".
const MountsVariable = "CRDLINK_MOUNTS"

const serviceAccountPath = "/var/run/secrets/kubernetes.io/serviceaccount"

// pod does for one process what a kubelet does for a container.
type pod struct {
	Process
	options Options
	server  server
	folder  string
	sources *sources
	// changed has the runner read the cluster again.
	changed func()

	identity *identity
	volumes  map[string]*container.Volume
	// simulated is nil unless the workload keeps its pods.
	simulated *cluster.Cache[simulatedPod]
	callers   []*cluster.Cache[caller]
	told      sets.Set[string]
}

func newPod(ctx context.Context, r *runner) *pod {
	options := r.group.options
	return &pod{
		Process: r.Process, options: options, server: r.group.server, folder: filepath.Join(options.Folder, fmt.Sprint(slices.Index(r.group.runners, r))), changed: r.markStale,
		sources: newSources(ctx, options.Client, r.Workload.Namespace, r.markStale), volumes: map[string]*container.Volume{}, told: sets.New[string](),
		callers: watchCallers(ctx, options.Client, r.Workload.Namespace, r.markStale),
	}
}

func (p *pod) root() string { return filepath.Join(p.folder, "root") }

func (p *pod) prepare(ctx context.Context) (next launch, _ error) {
	w, err := p.readWorkload(ctx)
	if err != nil {
		return next, err
	}
	next.template = w.templateHash()
	spec, err := p.asPod(ctx, w)
	if err != nil {
		return next, err
	}
	c := containerOf(&spec.Spec, p.Container)
	next.podName = spec.Name
	next.notes = notesOn(&spec.Spec, c)
	if err := p.updateIdentity(ctx, container.ServiceAccount(&spec.Spec)); err != nil {
		return next, err
	}
	next.identity = p.identity
	env, err := container.ResolveEnvironment(ctx, spec, c, p.sources)
	if err != nil {
		return next, err
	}
	if err := p.updateVolumes(ctx, spec, c, env, &next); err != nil {
		return next, err
	}
	rewriter := container.Rewriter{Root: p.root(), Ports: p.Ports}
	for _, mount := range next.mounts {
		rewriter.MountPaths = append(rewriter.MountPaths, mount.Path)
	}
	p.setArgs(&next, c, env, rewriter)
	next.env = p.environment(env, rewriter)
	webhookPorts, err := p.webhookPorts(ctx, &spec.Spec)
	if err != nil {
		return next, err
	}
	for _, port := range webhookPorts {
		next.probes.addWebhook(port, p.hostPort(port))
	}
	err = p.setReadinessProbe(&next, c, rewriter)
	return next, err
}

func containerOf(spec *corev1.PodSpec, name string) *corev1.Container {
	if i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return &spec.Containers[i]
	}
	return nil
}

func notesOn(spec *corev1.PodSpec, c *corev1.Container) (notes []string) {
	if len(c.Command) > 1 {
		notes = append(notes, "your command replaces all of the container's, which is: "+strings.Join(c.Command, " "))
	}
	for _, other := range spec.InitContainers {
		notes = append(notes, "its init container "+other.Name+" does not run")
	}
	return notes
}

func (p *pod) updateVolumes(ctx context.Context, spec *corev1.Pod, c *corev1.Container, env container.Environment, next *launch) error {
	next.mounts = []container.Mount{{Path: serviceAccountPath, Volume: p.identity.volume.Path}}
	for _, mount := range c.VolumeMounts {
		i := slices.IndexFunc(spec.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		// A StatefulSet's claims are not among the volumes.
		volume := corev1.Volume{Name: mount.Name}
		if i >= 0 {
			volume = spec.Spec.Volumes[i]
		}
		folder, err := p.updateVolume(ctx, spec, c, volume)
		if err != nil {
			return err
		}
		if !container.IsProjected(volume) && volume.EmptyDir == nil {
			next.notes = append(next.notes, "its volume "+volume.Name+" is an empty folder here")
		}
		next.mounts = append(next.mounts, container.Mount{Path: path.Join("/", mount.MountPath), Volume: folder, SubPath: mount.SubPath + env.Expand(mount.SubPathExpr)})
	}
	return nil
}

func (p *pod) updateVolume(ctx context.Context, spec *corev1.Pod, c *corev1.Container, volume corev1.Volume) (folder string, _ error) {
	if !container.IsProjected(volume) {
		// The containers of a workload share these.
		return filepath.Join(p.options.Folder, p.Workload.Kind, p.Workload.Name, volume.Name), nil
	}
	files, err := container.ResolveFiles(ctx, spec, c, volume, p.sources)
	if err != nil {
		return "", err
	}
	if p.volumes[volume.Name] == nil {
		p.volumes[volume.Name] = &container.Volume{Path: filepath.Join(p.folder, "volumes", volume.Name)}
	}
	if err := p.volumes[volume.Name].Write(files); err != nil {
		return "", fmt.Errorf("writing volume %s: %w", volume.Name, err)
	}
	return p.volumes[volume.Name].Path, nil
}

func (p *pod) setArgs(next *launch, c *corev1.Container, env container.Environment, rewriter container.Rewriter) {
	args, dropped := container.WithoutFlags(c.Args, p.Command.words())
	if len(dropped) > 0 {
		next.notes = append(next.notes, "your command's flags replace the container's "+strings.Join(dropped, " "))
	}
	args, flag := container.WithoutLeaderElection(args)
	if flag != "" {
		next.notes = append(next.notes, flag+" is turned off, since a manager finds the namespace of its Lease only in a pod")
	}
	next.shownArgs = rewriter.Args(args)
	for i, arg := range args {
		args[i] = env.Expand(arg)
	}
	next.args = rewriter.Args(args)
}

// environment goes from the least to the most particular, since the last value of a name counts.
func (p *pod) environment(env container.Environment, rewriter container.Rewriter) []string {
	values := map[string]string{}
	for name, variable := range env {
		values[name] = variable.Value
		if !variable.Secret {
			values[name] = rewriter.Value(name, variable.Value)
		}
	}
	// These are about the image's files.
	delete(values, "PATH")
	delete(values, "HOME")
	ours := []string{MountsVariable + "=" + p.root(), "TMPDIR=" + filepath.Join(p.root(), "tmp")}
	return slices.Concat(inherited(), ours, p.identity.environment(), variables(values), variables(p.Env))
}

func (p *pod) setReadinessProbe(next *launch, c *corev1.Container, rewriter container.Rewriter) error {
	probe := c.ReadinessProbe
	if probe == nil || probe.Exec == nil {
		return next.probes.addReadiness(p.Process, c)
	}
	if !next.probes.addCommand(probe, rewriter.Args(probe.Exec.Command), next.env) {
		next.notes = append(next.notes, "its readiness probe is left out, since this machine has no "+strings.Join(probe.Exec.Command[:min(1, len(probe.Exec.Command))], ""))
	}
	return nil
}

// beforeStart does what may be done only while no process runs.
func (p *pod) beforeStart(ctx context.Context, next launch) error {
	for _, note := range next.notes {
		if !p.told.Has(note) {
			p.told.Insert(note)
			p.options.Log("note: " + p.Name + ": " + note)
		}
	}
	if err := p.updateRoute(ctx); err != nil {
		return err
	}
	releaseLeases(ctx, p.options.Client, p.Workload.Namespace, next.podName)
	if err := errors.Join(container.LayOut(p.root(), next.mounts), os.MkdirAll(filepath.Join(p.root(), "tmp"), 0o700)); err != nil {
		return fmt.Errorf("laying out its volumes: %w", err)
	}
	return nil
}

// updateRoute is for a teardown, which applies nothing, and whose Tiltfile may have other ports than the last that was applied.
func (p *pod) updateRoute(ctx context.Context) error {
	if !p.Routed {
		return nil
	}
	record := p.Route.ConfigMap(p.Workload.Namespace)
	err := p.options.Client.Merge(ctx, cluster.ConfigMaps, record.Namespace, record.Name, map[string]map[string]string{"data": record.Data})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("telling the sandbox its ports: %w", err)
	}
	return nil
}
