package overrides

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

func setOf(t *testing.T, text string) Set {
	set, err := Parse([]byte(text))
	require.NoError(t, err)
	return set
}

func TestForEachOptionTheMostSpecificKeyWins(t *testing.T) {
	set := setOf(t, `{"*": {"wait": false, "ready": "all"}, "POLICIES": {"ready": "kind", "failed": "kind"},
		"Policy.a.test": {"failed": "group"}, "policy/One": {"wait": true}}`)
	for ref, want := range map[manifest.Ref]Options{
		{Group: "a.test", Kind: "Policy", Name: "one"}: {Wait: new(true), Ready: new("kind"), Failed: new("group")},
		{Group: "b.test", Kind: "Policy", Name: "two"}: {Wait: new(false), Ready: new("kind"), Failed: new("kind")},
		{Kind: "Pod", Name: "one"}:                     {Wait: new(false), Ready: new("all")},
	} {
		assert.Equal(t, want, set.For(Target{Ref: ref}), ref)
	}
}

func TestWhatMayBeReplaced(t *testing.T) {
	claim := Target{Ref: manifest.Ref{Kind: "PersistentVolumeClaim", Name: "data"}}
	crd := Target{Ref: manifest.Ref{Group: manifest.CRDKind.Group, Kind: manifest.CRDKind.Kind, Name: "a"}}
	kept := Target{Ref: manifest.Ref{Kind: "Service", Name: "a"}, KeepPolicy: "keep"}
	for _, c := range []struct {
		key      string
		target   Target
		replaced bool
		refusal  string
	}{
		{"*", Target{Ref: manifest.Ref{Kind: "Service"}}, true, ""},
		{"*", claim, false, ""},
		{"*", crd, false, ""},
		{"*", kept, false, ""},
		{"persistentvolumeclaims", claim, false, "name it singly"},
		{"persistentvolumeclaim/data", claim, true, ""},
		{"statefulset", Target{Ref: manifest.Ref{Group: "apps", Kind: "StatefulSet"}, DeletesClaims: true}, false, "name it singly"},
		{"namespace/a", Target{Ref: manifest.Ref{Kind: "Namespace", Name: "a"}}, false, "is never replaced"},
		{"service/a", kept, false, "is never replaced"},
	} {
		set := setOf(t, `{"`+c.key+`": {"replace": true}}`)
		assert.Equal(t, c.replaced, set.Applying(c.target).Replace, c)
		if err := set.Check([]Target{c.target}); c.refusal == "" {
			assert.NoError(t, err, c)
		} else {
			assert.ErrorContains(t, err, c.refusal, c)
		}
	}
}
