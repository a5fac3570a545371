package plan

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
)

// The kinds of pool.
const (
	DeploymentKind = "RunnerDeployment"
	RunnerSetKind  = "RunnerSet"
)

// Pool is a RunnerDeployment or a RunnerSet, in the terms of the first. Spec shares memory with the object.
type Pool struct {
	Object client.Object
	Kind   string
	Spec   v1alpha1.PoolSpec
	// Status points into the object.
	Status *v1alpha1.RunnerDeploymentStatus
}

// EmptyPool returns an object of a kind of pool, to read into.
func EmptyPool(kind string) client.Object {
	if kind == RunnerSetKind {
		return &v1alpha1.RunnerSet{}
	}
	return &v1alpha1.RunnerDeployment{}
}

// PoolOf takes either kind. The common labels are added to those that its runners register with.
func PoolOf(object client.Object, commonLabels []string) Pool {
	var pool Pool
	switch object := object.(type) {
	case *v1alpha1.RunnerDeployment:
		pool = Pool{Object: object, Kind: DeploymentKind, Spec: object.Spec, Status: &object.Status}
	case *v1alpha1.RunnerSet:
		pool = Pool{Object: object, Kind: RunnerSetKind, Spec: poolSpecOf(&object.Spec), Status: &object.Status}
	}
	runner := pool.Runner()
	for _, label := range commonLabels {
		if !slices.Contains(runner.Labels, label) {
			runner.Labels = append(slices.Clip(runner.Labels), label)
		}
	}
	return pool
}

// Runner is the spec of the pool's runners.
func (p *Pool) Runner() *v1alpha1.RunnerSpec { return &p.Spec.Template.Spec }

// NameLabel is on the pool's replica sets, runners and pods.
func (p *Pool) NameLabel() labels.Set {
	return labels.Set{runnerpod.NameLabel(p.Runner()): p.Object.GetName()}
}

// Selector is the pool's own, or else its name.
func (p *Pool) Selector() *metav1.LabelSelector {
	if own := p.Spec.Selector; own != nil && len(own.MatchLabels)+len(own.MatchExpressions) > 0 {
		return own.DeepCopy()
	}
	return &metav1.LabelSelector{MatchLabels: p.NameLabel()}
}

// poolSpecOf moves the parts of the pod template that the controller reads into a Runner's fields for them.
func poolSpecOf(set *v1alpha1.RunnerSetSpec) v1alpha1.PoolSpec {
	pod := set.Template.Spec
	runner := v1alpha1.RunnerSpec{
		Scope: set.Scope, Labels: set.Labels, Group: set.Group, Ephemeral: set.Ephemeral, WorkDir: set.WorkDir,
		GitHubAPICredentialsFrom: set.GitHubAPICredentialsFrom,
		RunnerContainer:          v1alpha1.RunnerContainer{Image: set.Image, VolumeSizeLimit: set.VolumeSizeLimit, VolumeStorageMedium: set.VolumeStorageMedium},
		RunnerDocker: v1alpha1.RunnerDocker{
			DockerEnabled: set.DockerEnabled, DockerdWithinRunnerContainer: set.DockerdWithinRunnerContainer, DockerMTU: set.DockerMTU,
			DockerRegistryMirror: set.DockerRegistryMirror, DockerVarRunVolumeSizeLimit: set.DockerVarRunVolumeSizeLimit,
		},
		RunnerPod: v1alpha1.RunnerPod{
			Containers: pod.Containers, EphemeralContainers: pod.EphemeralContainers, Volumes: pod.Volumes, SecurityContext: pod.SecurityContext,
			ImagePullSecrets: pod.ImagePullSecrets, ServiceAccountName: cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount),
		},
		ContainerMode: set.ContainerMode, WorkVolumeClaimTemplate: set.WorkVolumeClaimTemplate, Unreadable: set.Unreadable,
	}
	if runnerpod.InContainerMode(&runner) {
		runner.ServiceAccountName = cmp.Or(set.ServiceAccountName, runner.ServiceAccountName)
	}
	pod.Containers = nil
	pod.EphemeralContainers = nil
	pod.Volumes = nil
	pod.SecurityContext = nil
	pod.ImagePullSecrets = nil
	pod.ServiceAccountName = ""
	pod.DeprecatedServiceAccount = ""
	pod.Subdomain = cmp.Or(set.ServiceName, pod.Subdomain)
	runner.FromRunnerSet = &v1alpha1.FromRunnerSet{PodSpec: pod, VolumeClaimTemplates: set.VolumeClaimTemplates}

	meta := metav1.ObjectMeta{Labels: set.Template.Labels, Annotations: set.Template.Annotations}
	return v1alpha1.PoolSpec{Replicas: set.Replicas, Selector: set.Selector, Template: v1alpha1.RunnerTemplate{ObjectMeta: meta, Spec: runner}}
}

// Warnings names the settings that are valid, but will not do what they seem to.
func (p *Pool) Warnings() []string {
	found := runnerpod.Warnings(p.Runner())
	set, isSet := p.Object.(*v1alpha1.RunnerSet)
	switch containerMode := runnerpod.InContainerMode(p.Runner()); {
	case isSet && !containerMode && set.Spec.ServiceAccountName != "":
		found = append(found, "serviceAccountName does nothing without containerMode: kubernetes; set it in template.spec")
	case isSet && containerMode && p.Runner().ServiceAccountName == "":
		found = append(found, "containerMode needs an account that may create pods, and a RunnerSet is given none; set serviceAccountName")
	}
	return found
}
