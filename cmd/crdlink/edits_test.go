package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/testenv"
)

// overriding is run with --overrides, whose value has spaces.
func (s shell) overriding(overrides, args string, yaml ...string) *testenv.Process {
	return testenv.Start(s.T, s.command(strings.Join(yaml, "\n---\n"), append(strings.Fields(s.Expand(args)), "--overrides", overrides)...))
}

func TestAJobRunsAgainOnlyIfItWasEditedOrHasFailed(t *testing.T) {
	s := newShell(t)
	uid := func(yaml string, status int) types.UID {
		require.Equal(t, status, s.run("apply -f -", yaml).Wait())
		return s.Get("Job", "j").GetUID()
	}
	first := uid(job("j", "", "", "one"), 0)
	assert.Equal(t, first, uid(job("j", "", "", "one"), 0))
	assert.NotEqual(t, first, uid(job("j", "", "", "two"), 0))
	failed := uid(job("j", "", exitsBadly, ""), 1)
	assert.NotEqual(t, failed, uid(job("j", "", exitsBadly, ""), 1))

	repeating := strings.Replace(job("j", "", "", ""), "args: []", "env: [{name: A, value: b}, {name: A, value: c}], resources: {limits: {cpu: 0.5}}", 1)
	first = uid(repeating, 0)
	assert.Equal(t, first, uid(repeating, 0), "a repeated key is no edit")
	assert.NotEqual(t, first, uid(strings.Replace(repeating, "value: c", "value: d", 1), 0))

	kept := job("j", "tilt.dev/down-policy: keep", "", "three")
	before := s.Get("Job", "j").GetUID()
	assert.Contains(t, s.run("apply -f -", kept).Fails().Output(), "does not replace it, since it is annotated tilt.dev/down-policy: keep")
	s.run("apply -f -", strings.Replace(job("j", "", "", "four"), "Never", "Sometimes", 1)).Fails()
	assert.Equal(t, before, s.Get("Job", "j").GetUID(), "nothing is deleted for an object that could not be created")
}

func TestAGeneratedNameIsTrackedAndReplaced(t *testing.T) {
	s := newShell(t)
	names := func(args string) (names []string) {
		s.run("apply --name app -f -", strings.Replace(job("j", "", "", args), "name: j", "generateName: migrate-", 1)).Succeeds()
		for _, one := range s.List("Job", "") {
			names = append(names, one.GetName())
		}
		require.Len(t, names, 1)
		return names
	}
	first := names("one")
	assert.Regexp(t, "^migrate-.{5}$", first[0])
	assert.Equal(t, first, names("one"))
	assert.NotEqual(t, first, names("two"))
	s.run("delete --name app").Succeeds()
	assert.Empty(t, s.List("Job", ""))

	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {generateName: data-, labels: {%s}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}"
	s.run("apply --name app -f -", fmt.Sprintf(claim, "")).Succeeds()
	assert.NotContains(t, s.run("apply --name app -f -", fmt.Sprintf(claim, "a: b")).Succeeds().Output(), "deleting", "a claim keeps its name")
}

func TestARefusalFitsOnAScreenAndNamesTheWayRound(t *testing.T) {
	s := newShell(t)
	stray := deployment("", "imagePullPolice: Always, env: [{name: A, valu: b}]")
	refusal := s.run("apply -f -", stray).Fails().LastLines(1)
	assert.Regexp(t, `Deployment world\d+/app: stdin:1: .*(imagePullPolice|valu).* --overrides '{deployment/app: {validate: warn}}'`, refusal)
	allowed := s.overriding("{deployment/app: {validate: warn}}", "apply -f -", stray).Succeeds().Output()
	assert.Equal(t, 1, strings.Count(allowed, "imagePullPolice"))

	before := s.Get("Deployment", "app").GetUID()
	moved := strings.ReplaceAll(deployment("", ""), "{app: app}", "{app: moved}")
	assert.Regexp(t, `stdin:1: spec.selector: .*immutable.* --overrides '{deployment/app: {replace: true}}'`, s.run("apply -f -", moved).Fails().LastLines(1))
	assert.Equal(t, before, s.Get("Deployment", "app").GetUID())
	s.overriding("{Deployments: {replace: true}}", "apply -f -", moved).Succeeds()
	assert.NotEqual(t, before, s.Get("Deployment", "app").GetUID())

	s.run("apply -f -", job("j", "", "", "one")).Succeeds()
	whole := s.overriding("{job: {replace: false}}", "apply -f -", job("j", "", "", "two")).Fails().LastLines(1)
	assert.Contains(t, whole, "spec.template: Invalid value: field is immutable")
	assert.Less(t, len(whole), 300)
}

func TestFieldsThatARowNeverDeclaredStay(t *testing.T) {
	s := newShell(t)
	s.kubectlApply(deployment("minReadySeconds: 1,", "env: [{name: OURS, value: a}, {name: THEIRS, value: b}]")).Succeeds()
	adopting := s.run("apply --name app --wait=false -f -", deployment("", "env: [{name: OURS, value: a}]")).Succeeds()
	assert.True(t, adopting.Printed("keeps what the YAML does not have", "THEIRS"))
	s.run("apply --name app --wait=false -f -", deployment("", "")).Succeeds()
	result := s.stored(deployment("", ""))
	assert.NotContains(t, result, "OURS")
	assert.Contains(t, result, "THEIRS")
	assert.Contains(t, result, "minReadySeconds")

	s.kubectlApply(deployment("", "livenessProbe: {httpGet: {port: 80}, timeoutSeconds: 7}")).Succeeds()
	s.run("apply --name app --wait=false -f -", deployment("", "livenessProbe: {tcpSocket: {port: 80}}")).Succeeds()
	assert.Contains(t, s.stored(deployment("", "")), "timeoutSeconds: 7", "only the handler that is in the way goes")

	s.kubectlApply(service("ports: [{name: web, port: 80}]")).Succeeds()
	s.run("apply --name other -f -", service("ports: [{name: web, port: 81}]")).Succeeds()
	assert.NotContains(t, s.stored(service("")), "port: 80", "as does a port whose name is taken")
}

func TestAnInjectedBundleStays(t *testing.T) {
	s := newShell(t)
	webhook := s.NewWebhook()
	webhook.Allow()
	bundle := regexp.MustCompile(`caBundle: ([\w+/=]+)`).FindStringSubmatch(webhook.Configuration)[1]
	configuration := strings.Replace(webhook.Configuration, "apiGroups: [example.test]", "apiGroups: [unused.example.test]", 1)
	converted := strings.Replace(testenv.WidgetCRD, "  versions:", `  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1", caBundle: BUNDLE}}}
  versions:`, 1)
	s.Apply(gadgetCRD)
	for _, template := range []string{
		strings.Replace(configuration, bundle, "BUNDLE", 1), converted, gadget("tls: {mode: strict, caBundle: BUNDLE}"),
		`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.metrics.example.test},
			spec: {group: metrics.example.test, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: NAMESPACE, name: absent}, caBundle: BUNDLE}}`,
	} {
		for _, placeholder := range []string{`""`, "Cg==", "null"} {
			if template == converted && placeholder == "Cg==" {
				continue // the server refuses it for a CRD that is established
			}
			yaml := strings.Replace(template, "BUNDLE", placeholder, 1)
			s.run("apply --wait=false -f -", yaml).Succeeds()
			s.Apply(strings.Replace(template, "BUNDLE", bundle, 1))
			s.run("apply --wait=false -f -", yaml).Succeeds()
			assert.Contains(t, s.stored(yaml), bundle, "%s with %s", s.Objects(yaml)[0].GetKind(), placeholder)
		}
	}
	s.Delete("APIService", "v1.metrics.example.test")
}

func TestACustomResourceMovesToAVersionWithMoreDefaults(t *testing.T) {
	s := newShell(t)
	_, version, _ := strings.Cut(gadgetCRD, "  versions:\n")
	second := strings.NewReplacer("name: v1", "name: v2", "size: {", "mode: {type: string, default: fast}\n                size: {").Replace(version)
	s.run("apply --name app -f -", gadgetCRD, gadget("size: 2")).Succeeds()
	crd := strings.Replace(gadgetCRD, "storage: true", "storage: false", 1) + second
	for _, size := range []string{"size: 2", "size: 3", "size: 4"} {
		moved := strings.Replace(gadget(size), "/v1", "/v2", 1)
		s.run("apply --name app -f -", crd, moved).Succeeds()
		assert.Contains(t, s.stored(moved), size)
	}
}

func TestOnlyAFailingPodOfAnOutdatedRevisionIsDeleted(t *testing.T) {
	t.Parallel()
	set := func(strategy, annotation string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}}, updateStrategy: {%s},
			template: {metadata: {labels: {app: db}, annotations: {%s}}, spec: {containers: [{name: main, image: db}]}}}}`, strategy, annotation)
	}
	for name, c := range map[string]struct {
		strategy, annotation, says string
		deleted                    bool
	}{
		"it crashes":          {"", crashes, "CrashLoopBackOff", true},
		"it is only starting": {"", "crdlink.dev/simulate-start-delay: 1h", "running, not ready", false},
		"under OnDelete":      {"type: OnDelete", crashes, "CrashLoopBackOff", false},
		"below the partition": {"rollingUpdate: {partition: 1}", crashes, "CrashLoopBackOff", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			broken := s.run("apply -f -", set(c.strategy, c.annotation))
			broken.AwaitOutput("/db-0", c.says)
			broken.Stop()
			before := s.Get("Pod", "db-0").GetUID()
			mended := s.run("apply -f -", set(c.strategy, ""))
			if c.deleted {
				assert.Contains(t, mended.Succeeds().Output(), "Deleting Pod "+s.Namespace+"/db-0")
				return
			}
			// A pass that has seen the new revision, and then the pod, has had its chance.
			mended.AwaitOutput("StatefulSet", "0/1 pods ready")
			s.Patch("Pod", "db-0", `{"metadata": {"annotations": {"crdlink.dev/simulate-crash-loop": null, "crdlink.dev/simulate-start-delay": "nonsense"}, "labels": {"controller-revision-hash": "`+
				text(s.Get("StatefulSet", "db"), "status", "updateRevision")+`"}}}`)
			mended.AwaitOutput("/db-0", "CreateContainerConfigError")
			assert.Equal(t, before, s.Get("Pod", "db-0").GetUID())
		})
	}
}

func text(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...)
	return value
}

func TestOverridesSettleSingleObjects(t *testing.T) {
	s := newShell(t)
	all := []string{testenv.WidgetCRD, testenv.Widget("w", 1), job("j", "", heldBack, ""), testenv.ConfigMap("c")}
	applying := s.overriding(`{'*': {wait: false}, WIDGET/w: {wait: true, check_generation: false}, configmaps: {wait: true, ready: '.data.done == "yes"'}}`, "apply -f -", all...)
	s.MakeReady("w")
	s.Patch("Widget", "w", `{"spec": {"size": 2}}`)
	applying.AwaitOutput("ConfigMap", "waiting", "gave false")
	s.Patch("ConfigMap", "c", `{"data": {"done": "yes"}}`)
	assert.Contains(t, applying.Succeeds().Output(), "/j: ready: not awaited")

	assert.Equal(t, 3, s.overriding("{job: {wait: false}}", `status -f - --overrides {"configmap":{"ready":"false"}}`, all[2:]...).Wait(), "flags add up")

	for overrides, want := range map[string]string{
		"{job/k: {wait: false}}":                      `"job/k" matches nothing; a key is '*', a kind or kind/name, and the row has job/j, `,
		"{job: {wiat: false}}":                        `there is no option "wiat"`,
		"{job: {ready: '.a |'}}":                      "\"job\": `ready` is not a valid jq expression",
		"{customresourcedefinition: {replace: true}}": "is never replaced",
		"{job: {port_forwards: 80}}":                  "port_forwards needs Tilt",
		"{job: {wait: false}, jobs: {wait: true}}":    "contradicts it",
		"{job: ": "write YAML or JSON",
	} {
		refused := s.overriding(overrides, "apply -f -", all...)
		assert.Equal(t, 2, refused.Wait())
		assert.Contains(t, refused.Output(), want)
	}
}

func TestAPreviewChangesNothingAndComesTrue(t *testing.T) {
	s := newShell(t)
	kept := "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {tilt.dev/down-policy: keep}}}"
	s.run("apply --name app -f -", testenv.ConfigMap("same"), testenv.ConfigMap("old"), kept, secret("stringData: {password: a}"), job("j", "", "", "one")).Succeeds()
	next := []string{
		testenv.ConfigMap("same"), secret("stringData: {token: b}"), job("j", "", "", "two"), gadgetCRD, gadget(""),
		job("migrate", "helm.sh/hook: pre-upgrade", "", ""), job("bye", "helm.sh/hook: pre-delete", "", ""),
	}
	versions := func() (all []string) {
		for _, kind := range []string{"ConfigMap", "Secret", "Job"} {
			for _, obj := range s.List(kind, "") {
				all = append(all, obj.GetName()+obj.GetResourceVersion())
			}
		}
		return all
	}
	preview := func(args, want string, yaml ...string) {
		before := versions()
		got := regexp.MustCompile(`crdlink-hooks-\w+`).ReplaceAllString(s.run(args+" --dry-run", yaml...).Succeeds().Output(), "record")
		assert.Equal(t, s.Expand(want), got)
		assert.Equal(t, before, versions())
	}
	preview("apply --name app -f -", `would create CustomResourceDefinition gadgets.example.test
would run the pre-upgrade hook Job NAMESPACE/migrate
would leave unchanged ConfigMap NAMESPACE/same
would change Secret NAMESPACE/s: .data
would replace Job NAMESPACE/j: it cannot be changed in place
would create Gadget NAMESPACE/g: not checked, since its CRD comes first
would prune ConfigMap NAMESPACE/old: it has left the YAML
would keep ConfigMap NAMESPACE/kept: it is annotated tilt.dev/down-policy: keep
`, next...)
	assert.Nil(t, s.Get("CRD", "gadgets.example.test"))
	applied := s.run("apply --name app -f -", next...).Succeeds()
	for _, done := range []string{"pre-upgrade hook Job NAMESPACE/migrate: completed", "Replacing Job NAMESPACE/j", "deleting ConfigMap NAMESPACE/old", "keeping ConfigMap NAMESPACE/kept"} {
		assert.Contains(t, applied.Output(), s.Expand(done))
	}
	assert.Contains(t, s.run("apply --dry-run -f -", gadget("size: large")).Fails().Output(), "stdin:1: ")

	other := s.twin()
	other.Apply(gadget(""))
	preview("delete --name app", `would run the pre-delete hook Job NAMESPACE/bye
would delete Gadget NAMESPACE/g: it was applied under this name
would delete ConfigMap NAMESPACE/same: it was applied under this name
would delete Secret NAMESPACE/s: it was applied under this name
would delete Job NAMESPACE/j: it was applied under this name
would delete Job NAMESPACE/migrate: it was applied under this name
would delete Secret NAMESPACE/record: it is crdlink's record of the hooks
would keep CustomResourceDefinition gadgets.example.test: Gadget `+other.Namespace+`/g still exists
`)
}
