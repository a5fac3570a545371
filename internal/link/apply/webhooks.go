package apply

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdlink/crdlink/internal/link/fields"
)

// GuardedGroups returns those of groups whose objects a webhook configuration sees. It is empty for any other kind.
func GuardedGroups(configuration *unstructured.Unstructured, groups sets.Set[string]) sets.Set[string] {
	if !IsInterceptor(configuration.GroupVersionKind().GroupKind()) {
		return nil
	}
	hooked := hookedGroups(configuration)
	if hooked.Has("*") {
		return groups
	}
	return groups.Intersection(hooked)
}

func hookedGroups(configuration *unstructured.Unstructured) sets.Set[string] {
	groups := sets.New[string]()
	for _, webhook := range listAt(configuration.Object, "webhooks") {
		for _, rule := range listAt(webhook, "rules") {
			groups = groups.Union(groupsOf(rule))
		}
	}
	return groups
}

func groupsOf(rule any) sets.Set[string] {
	groups := sets.New[string]()
	for _, group := range listAt(rule, "apiGroups") {
		name, _ := group.(string)
		groups.Insert(name)
	}
	return groups
}

// narrowWebhooks leaves each webhook the rules that it has in the cluster, and adds only those for OnlyGroups.
// It reports whether that adds any.
func (w *write) narrowWebhooks() (adds bool) {
	var narrowed []any
	for _, item := range listAt(w.object, "webhooks") {
		webhook, _ := item.(map[string]any)
		var stored any
		if w.live != nil {
			stored, _ = fields.ValueAt(w.live.Object, fieldpath.MakePathOrDie("webhooks", fieldpath.KeyByFields("name", webhook["name"])))
		}
		rules := slices.Clone(listAt(stored, "rules"))
		covered := w.narrowRules(stored)
		for _, rule := range w.narrowRules(webhook) {
			if !slices.ContainsFunc(covered, func(other map[string]any) bool { return reflect.DeepEqual(other, rule) }) {
				rules = append(rules, rule)
				adds = true
			}
		}
		if len(rules) > 0 {
			webhook["rules"] = rules
		}
		if len(rules) > 0 || stored != nil {
			narrowed = append(narrowed, webhook)
		}
	}
	w.object["webhooks"] = narrowed
	return adds
}

func (w *write) narrowRules(webhook any) (narrowed []map[string]any) {
	for _, item := range listAt(webhook, "rules") {
		groups := w.OnlyGroups
		if named := groupsOf(item); !named.Has("*") {
			groups = groups.Intersection(named)
		}
		written, _ := item.(map[string]any)
		for _, group := range sets.List(groups) {
			rule := map[string]any{"scope": "*"}
			maps.Copy(rule, written)
			rule["apiGroups"] = []any{group}
			narrowed = append(narrowed, rule)
		}
	}
	return narrowed
}

func listAt(parent any, key string) []any {
	children, _ := parent.(map[string]any)
	list, _ := children[key].([]any)
	return list
}
