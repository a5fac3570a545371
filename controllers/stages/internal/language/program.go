package language

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// Program stands in for a Stage's selector, delay and template. It returns the patch of the status that is due now,
// or else the time at which one will be, or neither.
type Program func(pod map[string]any, now time.Time) (status map[string]any, wake time.Time)

// PodProgram returns a Pod Stage that writes what a program says, and the addresses that the pod lacks. It loses to
// any Stage with a usable weight.
func PodProgram(name string, program Program) *Stage {
	patch := &Patch{Type: types.StrategicMergePatchType, Subresource: "status", program: program}
	return &Stage{Name: name, Kind: Pod, weight: weight{static: unusable}, program: program, Actions: []Action{{Field: "status", Patch: patch}}}
}

func (p Program) matches(pod *objects.Object) bool {
	status, wake := p(pod.Object, time.Now())
	return status != nil || !wake.IsZero()
}

func (p Program) delay(pod *objects.Object, now time.Time) time.Duration {
	_, wake := p(pod.Object, now)
	return max(wake.Sub(now), 0)
}

func (p Program) render(env Environment, pod *objects.Object) any {
	status, wake := p(pod.Object, time.Now())
	if status == nil && !wake.IsZero() && time.Until(wake) < time.Second {
		// The timer ran ahead of the wall clock, and without a write nothing would look at the pod again.
		status, _ = p(pod.Object, wake)
	}
	if status == nil {
		return nil
	}
	if objects.String(pod.Object, "status", "podIP") == "" && pod.GetDeletionTimestamp() == nil {
		node := objects.String(pod.Object, "spec", "nodeName")
		s := scope{env: env, object: pod}
		putAddresses(status, "hostIP", env.NodeIPs(node))
		putAddresses(status, "podIP", s.podIPs(node, objects.Field(pod.Object, "spec", "hostNetwork") == true, "", "", ""))
	}
	return map[string]any{"status": status}
}

func putAddresses(status map[string]any, key string, ips []string) {
	if len(ips) == 0 {
		return
	}
	list := make([]any, len(ips))
	for i, ip := range ips {
		list[i] = map[string]any{"ip": ip}
	}
	status[key], status[key+"s"] = ips[0], list
}
