package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// Scheduler is one that has PodGroups.
type Scheduler string

// The schedulers. Any value but Volcano acts as the first.
const (
	SchedulerPlugins Scheduler = "scheduler-plugins"
	Volcano          Scheduler = "volcano"
)

// joinedAnnotation names the scheduler whose keys we have put on a pod, so that nobody else's are removed.
const joinedAnnotation = "crdlink.dev/gang.v1"

// podGroupAPI is how a scheduler words things.
type podGroupAPI struct {
	version schema.GroupVersion
	// copied is the prefix of the group's annotations that go to its PodGroup.
	copied string
	// labels and annotations hold the PodGroup's name on its pods.
	labels, annotations []string
}

func (s Scheduler) api() podGroupAPI {
	if s == Volcano {
		return podGroupAPI{
			version: schema.GroupVersion{Group: "scheduling.volcano.sh", Version: "v1beta1"}, copied: "volcano.sh/",
			annotations: []string{"scheduling.k8s.io/group-name"},
		}
	}
	return podGroupAPI{
		version: schema.GroupVersion{Group: "scheduling.x-k8s.io", Version: "v1alpha1"}, copied: "scheduling.x-k8s.io/",
		labels: []string{"pod-group.scheduling.sigs.k8s.io/name", "scheduling.x-k8s.io/pod-group"},
	}
}

// PodGroupKind is that of the scheduler's PodGroups.
func (s Scheduler) PodGroupKind() schema.GroupVersionKind {
	return s.api().version.WithKind("PodGroup")
}

// PodGroupCRD is the name of their CRD.
func (s Scheduler) PodGroupCRD() string { return "podgroups." + s.api().version.Group }

// Gang is a group's PodGroup, but for its minMember.
type Gang struct {
	Meta metav1.ObjectMeta
	// Spec is of another project's kind.
	Spec map[string]any

	scheduler Scheduler
}

// WantsGang reports whether a group asks for a PodGroup.
func WantsGang(group metav1.Object) bool { return group.GetAnnotations()[gangAnnotation] == "true" }

func (g *Group) readGang() error {
	if !WantsGang(g.source) {
		return nil
	}
	annotations := g.source.Annotations
	if annotations[instanceGangAnnotation] == "true" {
		return fmt.Errorf("the annotations %s and %s cannot both be true on a group; remove the second", gangAnnotation, instanceGangAnnotation)
	}
	g.Gang = &Gang{
		Meta: g.meta(g.source.Name, map[string]string{rbg.GroupNameLabel: g.source.Name}), Spec: map[string]any{},
		scheduler: cmp.Or(g.surroundings.Scheduler, SchedulerPlugins),
	}
	for key, value := range annotations {
		if strings.HasPrefix(key, g.Gang.scheduler.api().copied) {
			metav1.SetMetaDataAnnotation(&g.Gang.Meta, key, value)
		}
	}
	if g.Gang.scheduler == Volcano {
		for field, key := range map[string]string{"queue": gangQueueAnnotation, "priorityClassName": gangPriorityAnnotation} {
			if annotations[key] != "" {
				g.Gang.Spec[field] = annotations[key]
			}
		}
		return nil
	}
	timeout, given := annotations[gangTimeoutAnnotation]
	if !given {
		timeout = "60"
	}
	seconds, err := strconv.ParseInt(timeout, 10, 32)
	if err != nil || seconds < 0 {
		return fmt.Errorf("the annotation %s: %q is not a number of seconds; write one such as \"120\"", gangTimeoutAnnotation, timeout)
	}
	g.Gang.Spec["scheduleTimeoutSeconds"] = seconds
	return nil
}

// join does nothing if there is no gang.
func (g *Gang) join(pod *corev1.Pod) {
	if g == nil {
		return
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, joinedAnnotation, string(g.scheduler))
	for _, key := range g.scheduler.api().labels {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, key, g.Meta.Name)
	}
	for _, key := range g.scheduler.api().annotations {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, g.Meta.Name)
	}
}

// HasRightGang reports whether a pod is in the group's gang, or in none of ours if the group has none.
func (r *Role) HasRightGang(pod *corev1.Pod) bool {
	gang := r.group.Gang
	joined := Scheduler(pod.Annotations[joinedAnnotation])
	if gang == nil {
		return joined == ""
	}
	named := func(values map[string]string, keys []string) bool {
		return !slices.ContainsFunc(keys, func(key string) bool { return values[key] != gang.Meta.Name })
	}
	return joined == gang.scheduler && named(pod.Labels, joined.api().labels) && named(pod.Annotations, joined.api().annotations)
}

// SetGang makes HasRightGang true. A pod that leaves a gang gets back what its template says, if its revision is known.
func (r *Role) SetGang(pod *corev1.Pod, revision *Revision) {
	var template metav1.ObjectMeta
	if revision != nil {
		template = cmp.Or(revision.component(pod.Labels[rbg.ComponentNameLabel]), &component{}).Template.ObjectMeta
	}
	if joined := Scheduler(pod.Annotations[joinedAnnotation]); joined != "" {
		restore(pod.Labels, template.Labels, joined.api().labels)
		restore(pod.Annotations, template.Annotations, joined.api().annotations)
		delete(pod.Annotations, joinedAnnotation)
	}
	r.group.Gang.join(pod)
}

func restore(live, original map[string]string, keys []string) {
	for _, key := range keys {
		delete(live, key)
		if value, present := original[key]; present {
			live[key] = value
		}
	}
}
