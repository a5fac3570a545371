package row_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/crdlink/crdlink/internal/link/readiness" //nolint:revive // the verdicts read best bare
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestANewWebhookMayDenyForAWhile(t *testing.T) {
	w := newWorld(t)
	webhook := w.NewWebhook()
	webhook.Deny("loading the policy")
	r := start(w, testenv.WidgetCRD, webhook.Configuration, testenv.Widget("w", 1))
	r.await(Waiting, "trying again since its webhook has only just started", "loading the policy")
	webhook.Allow()
	w.MakeReady("w")
	r.await(Ready)
	assert.False(t, r.wasEver(Failed))
}

func TestATypoInASettledClusterIsNotTriedAgain(t *testing.T) {
	w := newWorld(t)
	r := start(w, testenv.WidgetCRD, testenv.Widget("w", 1)+"  sise: 2", testenv.ConfigMap("Not-A-Name"))
	r.await(Failed, "failed: test.yaml:27: does not fit its schema", "failed: test.yaml:35: metadata.name")
	assert.NotContains(t, r.text(), "trying again")
}

func TestAWebhookThatAlsoCoversPodsSeesEveryCustomResource(t *testing.T) {
	w := newWorld(t)
	webhook := w.NewWebhook()
	webhook.Deny("not this one")
	mixed := strings.Replace(webhook.Configuration, "    rules: [", `    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}, `, 1)
	other := *w
	other.Group = "another project"
	consumer := startWith(&other, w.Cluster.Config, row.Spec{Objects: w.Objects(testenv.Widget("theirs", 1))}, nil)
	r := start(w, testenv.WidgetCRD, mixed, testenv.Pod{Name: "operator"}.String(), testenv.Widget("w", 1))
	consumer.await(Waiting, "not this one")
	r.await(Waiting, "not this one", "/operator: ready", "ValidatingWebhookConfiguration "+w.Group+": ready")
	assert.Empty(t, w.List("Widget", ""))
	rules := fmt.Sprint(w.Get("ValidatingWebhookConfiguration", "example.test").Object["webhooks"])
	assert.Equal(t, 2, strings.Count(rules, "apiGroups"), "it ends as it was written")
}
