package hooks

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

func TestWhichHooksAreDue(t *testing.T) {
	install, upgrade := []Event{PreInstall, PostInstall}, []Event{PreUpgrade, PostUpgrade}
	done := &record{Digest: "same", Run: "earlier", Events: install}
	halfWay := &record{Digest: "same", Run: "earlier", Events: install, Due: []Event{PostInstall}}
	for name, c := range map[string]struct {
		given     situation
		due       []Event
		continues bool
	}{
		"nothing exists":                      {situation{digest: "same"}, install, false},
		"a release of Helm moves in":          {situation{digest: "same", installed: true}, upgrade, false},
		"an unchanged second run":             {situation{stored: done, digest: "same", installed: true}, nil, true},
		"a refresh":                           {situation{stored: done, digest: "same", installed: true, refresh: true}, install, false},
		"an edit":                             {situation{stored: done, digest: "other", installed: true}, upgrade, false},
		"the workloads were deleted":          {situation{stored: done, digest: "same"}, install, false},
		"killed before the workloads":         {situation{stored: halfWay, digest: "same"}, []Event{PostInstall}, true},
		"killed after them":                   {situation{stored: halfWay, digest: "same", installed: true}, []Event{PostInstall}, true},
		"an edit that mends a failed hook":    {situation{stored: halfWay, digest: "other", installed: true}, []Event{PreUpgrade, PostInstall, PostUpgrade}, false},
		"up after a teardown that was cut":    {situation{stored: &record{Digest: "same", Deleting: true}, digest: "same", installed: true}, upgrade, false},
		"an upgrade whose workloads are gone": {situation{stored: &record{Digest: "same", Due: upgrade}, digest: "same"}, install, false},
	} {
		next := c.given.next()
		assert.Equal(t, c.due, next.Due, name)
		assert.Equal(t, c.continues, next.Run == "earlier", name)
	}
}

// A later release has to find the record under this name, and read it.
func TestTheRecordKeepsItsNameAndFormat(t *testing.T) {
	objects, err := manifest.Read("chart", []byte(`[{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}},
		{apiVersion: batch/v1, kind: Job, metadata: {name: bye, annotations: {helm.sh/hook: pre-delete}}}]`))
	require.NoError(t, err)
	in := NewInstall(Split(objects), "team", false)
	assert.Equal(t, "Secret team/crdlink-hooks-790e145c77ae39aa", in.ref.String())
	text, err := json.Marshal(in.record)
	require.NoError(t, err)
	assert.JSONEq(t, `{"digest": "67c0833bb09c4214b659899ab4722aae836c6ff65658f59cfb09fe6524adecb3", "run": "", "events": null, "namespace": "team",
		"workloads": [{"group": "apps", "kind": "Deployment", "namespace": "team", "name": "app"}],
		"deleteHooks": [{"origin": {"source": "chart", "line": 2},
			"object": {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "bye", "annotations": {"helm.sh/hook": "pre-delete"}}}}]}`, string(text))
}
