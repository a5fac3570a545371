package plan

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/kube/podcondition"
)

// minLifetime keeps a pod that fails at once from being replaced in a tight loop.
const minLifetime = 2 * time.Second

// advancePods takes an instance's pods one step towards its record.
func (p *planner) advancePods(in *instance) {
	if !p.NoNewPods {
		p.Steps = append(p.Steps, tearDown(in.superseded, p.revision)...)
	}
	droppingBaselines := p.mustIgnoreFailures(in) && slices.ContainsFunc(in.pods, hasBaseline)
	// During a back-off, what failed is kept for its logs.
	healing := in.failure == "" && !droppingBaselines && !p.NoNewPods
	if healing && len(in.superseded) == 0 {
		p.createMissing(in)
	}
	together := in.whole() && every(in.pods, func(pod *corev1.Pod) bool {
		return runningWith(pod, corev1.ContainersReady) && p.imagesSettled(in, pod)
	})
	// Once monitored, an instance keeps its baselines: they are what shows a crash during a back-off.
	monitored := p.monitored(in)
	takingBaselines := !monitored && !p.mustIgnoreFailures(in) && p.ready(in)

	for _, pod := range in.pods {
		gates := map[corev1.PodConditionType]bool{rbg.InPlaceUpdateReady: p.imagesSettled(in, pod), rbg.InstancePodReady: together}
		switch {
		case droppingBaselines && hasBaseline(pod):
			p.change(pod, func(pod *corev1.Pod) { delete(pod.Annotations, baselineAnnotation) })
		case terminating(pod):
		case failed(pod) && healing && p.elapsed(pod.CreationTimestamp.Time, minLifetime):
			p.Steps = append(p.Steps, Step{Before: pod})
		case !shows(pod, gates):
			p.change(pod, func(pod *corev1.Pod) { p.setGates(pod, gates) })
		case p.awaitsRevision(in, pod):
			if !p.awaitsImages(in, pod) || !droppingBaselines && p.drained(pod) {
				p.change(pod, func(pod *corev1.Pod) { p.revise(in, pod) })
			}
		case !p.Role.HasRightGang(pod) && !p.NoNewPods:
			p.change(pod, func(pod *corev1.Pod) { p.Role.SetGang(pod, p.revision(revisionOf(pod))) })
		case mayRestart(pod) && !p.restartDue(pod):
			p.change(pod, func(pod *corev1.Pod) { delete(pod.Annotations, replacedAnnotation) })
		case (takingBaselines || monitored && ignored(pod)) && !hasCurrentBaseline(pod):
			p.change(pod, func(pod *corev1.Pod) { setNote(pod, baselineAnnotation, baselinesOf(pod)) })
		}
	}
}

func (p *planner) createMissing(in *instance) {
	for _, member := range p.creatable(in) {
		pod := podOf(member)
		if known := member.SetPorts(pod, p.ports); len(known) > 0 {
			text, _ := json.Marshal(known) // plain values
			pod.Annotations[portsAnnotation] = string(text)
		}
		pod.Annotations[epochAnnotation] = strconv.FormatInt(in.Epoch, 10)
		pod.Annotations[sizeAnnotation] = strconv.Itoa(len(in.members))
		p.Steps = append(p.Steps, Step{After: pod})
	}
}

func (p *planner) change(pod *corev1.Pod, edit func(*corev1.Pod)) {
	after := pod.DeepCopy()
	edit(after)
	p.Steps = append(p.Steps, Step{pod, after})
}

var conditionStatus = map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}

func shows(pod *corev1.Pod, gates map[corev1.PodConditionType]bool) bool {
	for kind, open := range gates {
		if podcondition.Find(pod, kind).Status != conditionStatus[open] {
			return false
		}
	}
	return true
}

func (p *planner) setGates(pod *corev1.Pod, gates map[corev1.PodConditionType]bool) {
	for _, kind := range slices.Sorted(maps.Keys(gates)) {
		wanted := corev1.PodCondition{Type: kind, Status: conditionStatus[gates[kind]], LastTransitionTime: metav1.NewTime(p.Now), ObservedGeneration: pod.Generation}
		if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i < 0 {
			pod.Status.Conditions = append(pod.Status.Conditions, wanted)
		} else if pod.Status.Conditions[i].Status != wanted.Status {
			pod.Status.Conditions[i] = wanted
		}
	}
}
