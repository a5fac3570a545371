package desired

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

const leader, worker = "leader", "worker"

func templateSource(spec rbg.Role) *rbg.TemplateSource {
	if spec.LeaderWorkerPattern != nil {
		return &spec.LeaderWorkerPattern.TemplateSource
	}
	return spec.StandalonePattern
}

func customComponents(spec rbg.Role) []rbg.Component {
	if spec.CustomComponentsPattern != nil {
		return spec.CustomComponentsPattern.Components
	}
	return spec.Components
}

// render sets the role's revisions.
func (r *Role) render() (err error) {
	r.Plain, err = r.renderTemplates()
	if err != nil {
		return err
	}
	r.Newest = r.Plain
	if err := checkOrder(r.Plain.shape); err != nil {
		return err
	}
	if len(r.spec.EngineRuntimes) == 0 && r.group.topologyKey == "" && !slices.ContainsFunc(r.Plain.Components, asksForVariables) {
		return nil
	}
	s := r.Plain.shape
	s.Components = slices.Clone(s.Components)
	for i := range s.Components {
		s.Components[i].Template = *s.Components[i].Template.DeepCopy()
	}
	if err := cmp.Or(r.addProfiles(&s), r.addVariables(&s)); err != nil {
		return err
	}
	r.group.addTopology(&s)
	r.Newest, err = newRevision(s)
	if r.MissingProfile != nil {
		r.Newest = cmp.Or(r.group.surroundings.Latest[r.Name], r.Plain)
	}
	return err
}

func (r *Role) renderTemplates() (*Revision, error) {
	var s shape
	var err error
	switch {
	case r.spec.StandalonePattern != nil:
		s, err = r.renderStandalone()
	case r.spec.LeaderWorkerPattern != nil:
		s, err = r.renderLeaderWorker(r.spec.LeaderWorkerPattern)
	default:
		s, err = r.renderCustom()
	}
	if err != nil {
		return nil, err
	}
	for i, c := range s.Components {
		if len(c.Template.Spec.Containers) == 0 {
			return nil, fmt.Errorf("the template of %s has no containers; add one under spec.containers", c.Name)
		}
		s.Components[i].Template.ObjectMeta = metav1.ObjectMeta{
			Labels:      labels.Merge(r.spec.Labels, c.Template.Labels),
			Annotations: labels.Merge(r.spec.Annotations, c.Template.Annotations),
		}
	}
	return newRevision(s)
}

func (r *Role) renderStandalone() (shape, error) {
	template, err := r.baseTemplate()
	return shape{Pattern: standalone, Components: []component{{Name: r.Name, Size: 1, Subdomain: r.serviceName(), Template: template}}}, err
}

func (r *Role) renderLeaderWorker(pattern *rbg.LeaderWorkerPattern) (shape, error) {
	base, err := r.baseTemplate()
	if err != nil {
		return shape{}, err
	}
	leaderTemplate, leaderErr := patched(base, pattern.LeaderTemplatePatch, "leaderTemplatePatch")
	workerTemplate, workerErr := patched(base, pattern.WorkerTemplatePatch, "workerTemplatePatch")
	s := shape{Pattern: leaderWorker, Components: []component{{Name: leader, Size: 1, Subdomain: r.serviceName(), Template: leaderTemplate}}}
	if workers := (component{Name: worker, Size: ptr.Deref(pattern.Size, 1) - 1, Template: workerTemplate}); workers.Size > 0 {
		if pattern.SharedServiceSelection == rbg.SelectAll {
			workers.Subdomain = r.serviceName()
		}
		s.Components = append(s.Components, workers)
	}
	return s, errors.Join(leaderErr, workerErr)
}

func (r *Role) renderCustom() (shape, error) {
	s := shape{Pattern: custom}
	named := map[string]bool{}
	for _, c := range customComponents(r.spec) {
		if validation.IsDNS1123Label(c.Name) != nil {
			return s, fmt.Errorf("components: %q cannot be part of a pod's name; use lower-case letters, digits and hyphens", c.Name)
		}
		if named[c.Name] {
			return s, fmt.Errorf("components: two are named %s; rename one", c.Name)
		}
		named[c.Name] = true
		template, err := decoded(c.Template.Raw)
		if err != nil {
			return s, fmt.Errorf("the template of %s: %w", c.Name, err)
		}
		template.Labels = labels.Merge(template.Labels, c.Labels)
		template.Annotations = labels.Merge(template.Annotations, c.Annotations)
		s.Components = append(s.Components, component{Name: c.Name, Size: ptr.Deref(c.Size, 1), Subdomain: cmp.Or(c.ServiceName, r.serviceName()), Template: template})
	}
	if s.Size() == 0 {
		return s, errors.New("components: all have size 0, so an instance would have no pod; set the role's replicas to 0 instead")
	}
	return s, nil
}

func (r *Role) baseTemplate() (corev1.PodTemplateSpec, error) {
	from := templateSource(r.spec)
	if from.TemplateRef == nil {
		template, err := decoded(ptr.Deref(from.Template, rbg.PodTemplate{}).Raw)
		if err != nil {
			err = fmt.Errorf("template: %w", err)
		}
		return template, err
	}
	for _, shared := range r.group.source.Spec.RoleTemplates {
		if shared.Name != from.TemplateRef.Name {
			continue
		}
		template, err := decoded(shared.Template.Raw)
		if err != nil {
			return template, fmt.Errorf("template %s: %w", shared.Name, err)
		}
		return patched(template, from.TemplateRef.Patch, "templateRef.patch")
	}
	return corev1.PodTemplateSpec{}, fmt.Errorf("templateRef: there is no template %q in spec.roleTemplates; add it, or correct the name", from.TemplateRef.Name)
}

func decoded(text []byte) (template corev1.PodTemplateSpec, err error) {
	err = decodeStrictly(text, &template)
	return template, err
}

func patched(base corev1.PodTemplateSpec, patch *rbg.PodTemplate, field string) (result corev1.PodTemplateSpec, err error) {
	if patch == nil || len(patch.Raw) == 0 {
		return base, nil
	}
	defer func() {
		// The library panics on some patches of the wrong shape.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("%s does not apply to the pod template: %w", field, err)
		}
	}()
	text, err := json.Marshal(base)
	if err == nil {
		text, err = strategicpatch.StrategicMergePatch(text, patch.Raw, base)
	}
	if err != nil {
		return result, err
	}
	return decoded(text)
}
