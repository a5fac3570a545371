package desired

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// uniqueHashLabel is on the pods of the groups that want a domain to themselves.
const uniqueHashLabel = shortPrefix + "group-unique-hash"

func (g *Group) uniqueHash() string {
	return fmt.Sprintf("%x", sha1.Sum([]byte(g.source.Namespace+"/"+g.source.Name)))
}

func (g *Group) readTopology() error {
	annotation, key := firstPresent(g.source.Annotations, topologySpellings)
	if annotation != "" && len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("the annotation %s: %q is not the key of a node's label; write one such as kubernetes.io/hostname", annotation, key)
	}
	g.topologyKey = key
	return nil
}

// addTopology draws the group's pods into one domain, and keeps other exclusive groups out of it.
func (g *Group) addTopology(s *shape) {
	if g.topologyKey == "" {
		return
	}
	own := []string{g.uniqueHash()}
	for i := range s.Components {
		template := &s.Components[i].Template
		if _, optOut := firstPresent(template.Annotations, optOutSpellings); optOut == "true" {
			continue
		}
		template.Labels[uniqueHashLabel] = g.uniqueHash()
		template.Annotations[topologyAnnotation] = g.topologyKey
		template.Spec.Affinity = cmp.Or(template.Spec.Affinity, &corev1.Affinity{})
		affinity := template.Spec.Affinity
		affinity.PodAffinity = cmp.Or(affinity.PodAffinity, &corev1.PodAffinity{})
		affinity.PodAntiAffinity = cmp.Or(affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
		g.addTerm(&affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			metav1.LabelSelectorRequirement{Key: uniqueHashLabel, Operator: metav1.LabelSelectorOpIn, Values: own})
		g.addTerm(&affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			metav1.LabelSelectorRequirement{Key: uniqueHashLabel, Operator: metav1.LabelSelectorOpExists},
			metav1.LabelSelectorRequirement{Key: uniqueHashLabel, Operator: metav1.LabelSelectorOpNotIn, Values: own})
	}
}

func (g *Group) addTerm(terms *[]corev1.PodAffinityTerm, requirements ...metav1.LabelSelectorRequirement) {
	term := corev1.PodAffinityTerm{TopologyKey: g.topologyKey, LabelSelector: &metav1.LabelSelector{MatchExpressions: requirements}}
	if !slices.ContainsFunc(*terms, func(other corev1.PodAffinityTerm) bool { return equality.Semantic.DeepEqual(other, term) }) {
		*terms = append(*terms, term)
	}
}

// TopologyKey is empty unless the group is exclusive.
func (g *Group) TopologyKey() string { return g.topologyKey }
