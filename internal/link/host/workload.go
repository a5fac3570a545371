package host

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/host/container"
)

// workload holds what a Deployment, a StatefulSet and a DaemonSet have in common. It is read from the cluster,
// so that a teardown finds the ConfigMaps and Secrets that were applied, whatever the YAML names by then.
type workload struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Replicas int32                  `json:"replicas"`
		Selector *metav1.LabelSelector  `json:"selector"`
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
	Status struct {
		Replicas  int32 `json:"replicas"`
		Scheduled int32 `json:"currentNumberScheduled"`
	} `json:"status"`
}

// unwantedError says why the process must not run.
type unwantedError string

func (e unwantedError) Error() string { return string(e) }

var errNoPod = errors.New("waiting for a pod of its workload, whose name or node it is given; if none comes, see kubectl describe")

func (p *pod) readWorkload(ctx context.Context) (*workload, error) {
	var w workload
	resource := cluster.NewResource("apps/v1", p.Workload.Kind, strings.ToLower(p.Workload.Kind)+"s", true)
	found, err := p.sources.get(ctx, resource, p.Workload.Name, &w)
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, unwantedError("waiting for " + p.Workload.String())
	case containerOf(&w.Spec.Template.Spec, p.Container) == nil:
		return nil, unwantedError(fmt.Sprintf("waiting for %s to have the container %s", p.Workload, p.Container))
	case !p.Simulated && w.Spec.Replicas+w.Status.Replicas+w.Status.Scheduled > 0:
		return nil, unwantedError(fmt.Sprintf("waiting for %s to have no pods, since those would do the same work", p.Workload))
	}
	return &w, nil
}

func (w *workload) templateHash() string {
	text, _ := json.Marshal(w.Spec.Template) // it came from JSON
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// simulatedPod is one of the workload's own.
type simulatedPod struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		NodeName string `json:"nodeName"`
	} `json:"spec"`
	Status struct {
		Conditions []corev1.PodCondition `json:"conditions"`
	} `json:"status"`
}

func (p *pod) watchPods(ctx context.Context, w *workload) error {
	if !p.Simulated {
		return nil
	}
	if p.simulated == nil {
		query := cluster.Query{Resource: cluster.Pods, Namespace: p.Workload.Namespace, Labels: metav1.FormatLabelSelector(w.Spec.Selector)}
		p.simulated = cluster.Watch(ctx, p.options.Client, query, cluster.Decode[simulatedPod], p.changed)
	}
	if err := p.simulated.Reach(ctx, ""); err != nil {
		return fmt.Errorf("reading its pods: %w", err)
	}
	return nil
}

// asPod returns the pod that the process takes itself to be. That is a simulated one where it matters, since an operator may look itself up.
func (p *pod) asPod(ctx context.Context, w *workload) (*corev1.Pod, error) {
	spec := &corev1.Pod{ObjectMeta: w.Spec.Template.ObjectMeta, Spec: w.Spec.Template.Spec}
	spec.Namespace = p.Workload.Namespace
	spec.Name = p.Workload.Name + "-host"
	spec.UID = w.Metadata.UID
	spec.Spec.NodeName, _ = os.Hostname() // a name is a nicety
	if err := p.watchPods(ctx, w); err != nil {
		return nil, err
	}
	if !p.Simulated || !container.NeedsPod(containerOf(&spec.Spec, p.Container)) || w.Spec.Replicas == 0 && p.Workload.Kind != "DaemonSet" {
		return spec, nil
	}
	pods, _ := p.simulated.Items()
	pods = slices.DeleteFunc(pods, func(one simulatedPod) bool { return one.Metadata.DeletionTimestamp != nil })
	if len(pods) == 0 {
		return nil, errNoPod
	}
	newest := slices.MaxFunc(pods, func(a, b simulatedPod) int {
		return cmp.Or(a.Metadata.CreationTimestamp.Compare(b.Metadata.CreationTimestamp.Time), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
	})
	spec.Name = newest.Metadata.Name
	spec.UID = newest.Metadata.UID
	spec.Spec.NodeName = cmp.Or(newest.Spec.NodeName, spec.Spec.NodeName)
	return spec, nil
}

func gateOf(container string) corev1.PodConditionType {
	return corev1.PodConditionType("host.crdlink.dev/" + container)
}

// setGate makes the simulated pods, and so their workload and Services, as ready as the process.
func (p *pod) setGate(ctx context.Context, ready bool) error {
	if p.simulated == nil {
		return nil
	}
	wanted := corev1.PodCondition{Type: gateOf(p.Container), Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if ready {
		wanted.Status = corev1.ConditionTrue
	}
	pods, _ := p.simulated.Items()
	for _, one := range pods {
		isOpen := slices.ContainsFunc(one.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == wanted.Type && c.Status == corev1.ConditionTrue })
		if isOpen == ready {
			continue
		}
		wanted.ObservedGeneration = one.Metadata.Generation
		patch := map[string]any{"metadata": map[string]types.UID{"uid": one.Metadata.UID}, "status": map[string][]corev1.PodCondition{"conditions": {wanted}}}
		if err := p.options.Client.PatchStatus(ctx, cluster.Pods, one.Metadata.Namespace, one.Metadata.Name, patch); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
