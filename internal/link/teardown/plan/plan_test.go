package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

var (
	us = inventory.Owner{Project: "/ours/Tiltfile", Row: "row", Namespace: "dev"}

	groupOf = map[string]string{
		"Widget": "example.test", "Deployment": "apps", "CustomResourceDefinition": "apiextensions.k8s.io",
		"ClusterRole": "rbac.authorization.k8s.io", "ValidatingWebhookConfiguration": "admissionregistration.k8s.io",
	}
	clusterScoped = sets.New("CustomResourceDefinition", "ClusterRole", "ValidatingWebhookConfiguration", "Namespace")
)

// object returns one that our row applied.
func object(kind, name string, edits ...func(*plan.Object)) plan.Object {
	o := plan.Object{Ref: manifest.Ref{Group: groupOf[kind], Kind: kind, Name: name}, Group: us.Row}
	if !clusterScoped.Has(kind) {
		o.Ref.Namespace = us.Namespace
	}
	o.Meta = metav1.ObjectMeta{UID: types.UID(name), Annotations: map[string]string{inventory.OwnerAnnotation: us.ID()}}
	for _, edit := range edits {
		edit(&o)
	}
	return o
}

func annotated(key, value string) func(*plan.Object) {
	return func(o *plan.Object) { o.Meta.Annotations[key] = value }
}

func finalized(o *plan.Object) { o.Meta.Finalizers = []string{"example.test/cleanup"} }

func atLevel(level int) func(*plan.Object) { return func(o *plan.Object) { o.Level = level } }

func ownedBy(ancestors ...types.UID) func(*plan.Object) {
	return func(o *plan.Object) { o.Ancestors = ancestors }
}

func aggregating(part string) func(*plan.Object) {
	return func(o *plan.Object) {
		o.Meta.Labels = map[string]string{"is": o.Ref.Name}
		o.Aggregates = []metav1.LabelSelector{{MatchLabels: map[string]string{"is": part}}}
	}
}

// declaring returns an inventory, in which even a cluster-scoped object has a namespace.
func declaring(owner inventory.Owner, objects ...plan.Object) inventory.Inventory {
	var refs []manifest.Ref
	for _, o := range objects {
		refs = append(refs, o.Ref)
	}
	return inventory.Inventory{Owner: owner, Home: owner.Namespace, Objects: manifest.Qualify(refs, owner.Namespace)}
}

func input(objects ...plan.Object) plan.Input {
	leaver := plan.Leaver{Inventory: declaring(us, objects...)}
	return plan.Input{Objects: objects, Ownership: plan.Divide([]plan.Leaver{leaver}, nil, plan.Neighbours{}, nil), CRDs: true, Namespaces: true}
}

// rounds gives "a b | c" for two rounds.
func rounds(decided plan.Plan) string {
	var texts []string
	for _, round := range decided.Rounds {
		var names []string
		for _, o := range round.Objects {
			names = append(names, o.Ref.Name)
		}
		texts = append(texts, strings.Join(names, " "))
	}
	return strings.Join(texts, " | ")
}

func TestTheOrder(t *testing.T) {
	for name, c := range map[string]struct {
		objects []plan.Object
		want    string
	}{
		"what needs the operator comes before it": {[]plan.Object{
			object("Namespace", "namespace"), object("Deployment", "operator", finalized), object("CustomResourceDefinition", "crd"),
			object("ValidatingWebhookConfiguration", "webhook"), object("Service", "balancer", finalized), object("Widget", "widget"),
		}, "widget | balancer | webhook | crd | operator | namespace"},
		"dependents come first":     {[]plan.Object{object("Widget", "base", atLevel(1)), object("Widget", "top"), object("Secret", "s", atLevel(1)), object("Secret", "t")}, "top | base | t | s"},
		"an owner before its parts": {[]plan.Object{object("Widget", "leaf", ownedBy("unlisted", "root")), object("Widget", "root"), object("Widget", "other")}, "root other | leaf"},
		"a cycle of owners at once": {[]plan.Object{object("Widget", "a", ownedBy("b")), object("Widget", "b", ownedBy("a"))}, "a b"},
		"an aggregated role before its parts, whatever the row": {[]plan.Object{
			object("ClusterRole", "part"), object("ClusterRole", "edit", aggregating("part"), atLevel(1)), object("ClusterRole", "admin", aggregating("edit"), atLevel(2)),
		}, "admin | edit | part"},
	} {
		assert.Equal(t, c.want, rounds(plan.Decide(input(c.objects...))), name)
	}
}

func TestWhatIsKept(t *testing.T) {
	appliedAt := func(manager string, second int64) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, Time: new(metav1.NewTime(time.Unix(second, 0))), FieldsV1: &metav1.FieldsV1{}}
	}
	applied := func(entries ...metav1.ManagedFieldsEntry) func(*plan.Object) {
		return func(o *plan.Object) { o.Meta.ManagedFields = entries }
	}
	for name, c := range map[string]struct {
		edit func(*plan.Object)
		want plan.Cause
	}{
		"Tilt's policy":          {annotated("tilt.dev/down-policy", "keep"), plan.ByPolicy},
		"Helm's policy":          {annotated("helm.sh/resource-policy", "Keep "), plan.ByPolicy},
		"another policy":         {annotated("helm.sh/resource-policy", "delete"), 0},
		"no mark":                {annotated(inventory.OwnerAnnotation, ""), plan.TakenOver},
		"another row's mark":     {annotated(inventory.OwnerAnnotation, "other"), plan.TakenOver},
		"Tilt applied it since":  {applied(appliedAt("crdlink", 1), appliedAt("tilt", 2)), plan.TakenOver},
		"Tilt applied it before": {applied(appliedAt("crdlink", 2), appliedAt("tilt", 1)), 0},
		"a controller wrote it":  {applied(appliedAt("crdlink", 1), appliedAt("operator", 2)), 0},
		"the content of others":  {func(o *plan.Object) { o.Foreign = []string{".data.theirs"} }, plan.Released},
		"unmarked, as by name":   {func(o *plan.Object) { o.Unmarked, o.Meta.Annotations = true, nil }, 0},
	} {
		kept, _ := input().Keeps(object("ConfigMap", "settings", c.edit))
		assert.Equal(t, c.want, kept.Cause, name)
	}
}

func TestWhoseClaimsCount(t *testing.T) {
	role, settings := object("ClusterRole", "role"), object("ConfigMap", "settings")
	leaver := plan.Leaver{Inventory: declaring(us, role, settings)}
	with := func(project, row, namespace string) inventory.Inventory {
		return declaring(inventory.Owner{Project: project, Row: row, Namespace: namespace}, role)
	}
	pinned := leaver
	pinned.NamespaceGiven = true
	given := with(us.Project, us.Row, "old")
	given.NamespaceGiven = true
	for name, c := range map[string]struct {
		leaver     plan.Leaver
		stored     inventory.Inventory
		neighbours plan.Neighbours
		want       plan.Cause
	}{
		"our own record":                        {leaver, leaver.Inventory, plan.Neighbours{}, 0},
		"another project":                       {leaver, with("/theirs/Tiltfile", "row", "dev"), plan.Neighbours{Complete: true}, plan.Shared},
		"a project whose folder is gone":        {leaver, with("/gone/Tiltfile", "row", "dev"), plan.Neighbours{}, plan.Abandoned},
		"ours, under another default namespace": {leaver, with(us.Project, us.Row, "old"), plan.Neighbours{}, 0},
		"ours, given another namespace":         {pinned, with(us.Project, us.Row, "old"), plan.Neighbours{}, plan.Shared},
		"ours, once given a namespace":          {leaver, given, plan.Neighbours{}, plan.Shared},
		"a row that may still exist":            {leaver, with(us.Project, "other", "dev"), plan.Neighbours{}, plan.Shared},
		"a row that left the Tiltfile":          {leaver, with(us.Project, "other", "dev"), plan.Neighbours{Complete: true}, 0},
		"a disabled row that has a record":      {leaver, with(us.Project, "other", "dev"), plan.Neighbours{Complete: true, Disabled: []string{"other"}}, plan.Shared},
		"a row that is leaving too":             {leaver, with(us.Project, "other", "dev"), plan.Neighbours{Alongside: []inventory.Inventory{with(us.Project, "other", "dev")}}, 0},
		"a row that has yet to apply":           {leaver, leaver.Inventory, plan.Neighbours{Rows: []inventory.Inventory{with(us.Project, "other", "dev")}}, plan.Shared},
		"one of Tilt's resources":               {leaver, leaver.Inventory, plan.Neighbours{Others: map[string][]manifest.Ref{"app": {role.Ref}}}, plan.Shared},
	} {
		in := plan.Input{Ownership: plan.Divide([]plan.Leaver{c.leaver}, []inventory.Inventory{c.stored}, c.neighbours, sets.New("/gone/Tiltfile"))}
		kept, _ := in.Keeps(role)
		assert.Equal(t, c.want, kept.Cause, name)
		if len(kept.Claimants) > 0 {
			assert.Equal(t, kept.Claimants[0].Owner.ID(), kept.Heir, name)
		}
		_, stays := in.Keeps(settings)
		assert.False(t, stays, name)
	}
}

func TestACRDInUseAndWhatCameWithIt(t *testing.T) {
	crd := object("CustomResourceDefinition", "widgets.example.test")
	apart := object("ConfigMap", "apart", func(o *plan.Object) { o.Group, o.Ref.Namespace = "other", "other" })
	instance := func(ownersGone bool, edits ...func(*plan.Object)) []plan.Instance {
		return []plan.Instance{{Object: object("Widget", "theirs", append(edits, func(o *plan.Object) { o.Unmarked = true })...), OwnersGone: ownersGone}}
	}
	for name, c := range map[string]struct {
		instances  []plan.Instance
		going      string
		unfinished int
	}{
		"no instance":            {nil, "widgets.example.test | operator apart | dev", 0},
		"one that is collected":  {instance(true), "widgets.example.test | operator apart | dev", 0},
		"one with no finalizer":  {instance(false), "operator apart | dev", 1},
		"one with a finalizer":   {instance(true, finalized), "apart", 3},
		"one kept by its policy": {instance(true, finalized, annotated("tilt.dev/down-policy", "keep")), "operator apart | dev", 0},
	} {
		in := input(crd, object("Deployment", "operator"), apart, object("Namespace", "dev"))
		if use := in.UseBy(c.instances); use.Reason != "" {
			in.InUse = map[string]plan.Use{crd.Ref.Name: use}
		}
		decided := plan.Decide(in)
		assert.Equal(t, c.going, rounds(decided), name)
		unfinished := 0
		for _, kept := range decided.Kept {
			if kept.Unfinished() {
				unfinished++
			}
		}
		assert.Equal(t, c.unfinished, unfinished, fmt.Sprint(name, decided.Kept))
	}
}

func TestPruningSparesCRDsAndNamespaces(t *testing.T) {
	in := input(object("CustomResourceDefinition", "crd"), object("Namespace", "dev"), object("Secret", "secret"))
	in.CRDs, in.Namespaces = false, false
	assert.Equal(t, "secret", rounds(plan.Decide(in)))
}
