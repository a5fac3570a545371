package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/testenv"
)

const crashes = "crdlink.dev/simulate-crash-loop: 'true'"

func workload(kind, name, metadata, spec, podAnnotations string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s, %s}, spec: {selector: {matchLabels: {app: %[2]s}}, %[4]s
		template: {metadata: {labels: {app: %[2]s}, annotations: {%[5]s}}, spec: {containers: [{name: main, image: app}]}}}}`, kind, name, metadata, spec, podAnnotations)
}

func ownedBy(owner *unstructured.Unstructured) string {
	return "ownerReferences: [" + testenv.OwnerReference(owner) + "]"
}

// part returns a custom resource that another owns.
func (s shell) part(name string, owner *unstructured.Unstructured) *unstructured.Unstructured {
	s.Apply(testenv.CRD("Part"), "{apiVersion: example.test/v1, kind: Part, metadata: {name: "+name+", "+ownedBy(owner)+"}}")
	return s.Get("Part", name)
}

func TestOwnedWorkloadsAreJudgedAtAnyDepth(t *testing.T) {
	s := newShell(t)
	s.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	owner := ownedBy(s.part("p", s.Get("Widget", "w")))
	s.Apply(workload("StatefulSet", "db", owner, "minReadySeconds: 3600,", ""), strings.Replace(job("once", "", exitsBadly, ""), "name: once", "name: once, "+owner, 1))
	s.Await("Job", "once", testenv.HasCondition("Failed", "True"))
	s.Await("Pod", "db-0", testenv.HasCondition("Ready", "True"))
	s.MakeReady("w")
	waiting := s.run("wait widgets.example.test/w")
	waiting.AwaitOutput("StatefulSet", "/db: waiting", "stay ready for 3600 s")
	s.run("wait widgets.example.test/w --ignore-pods app=db").Succeeds()
	require.False(t, waiting.Exited())
	s.Patch("StatefulSet", "db", `{"spec": {"minReadySeconds": 0}}`)
	waiting.Succeeds() // though the Job has failed

	s.Apply(strings.Replace(workload("Deployment", "podless", owner, "", ""), "containers:", "serviceAccountName: absent, containers:", 1))
	assert.Contains(t, s.run("wait widgets.example.test/w --grace-period 1s").Fails().LastLines(1), "error looking up service account")
}

func TestAPodThatBlocksAnOwnedStatefulSetIsNamedAndLeft(t *testing.T) {
	s := newShell(t)
	s.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	owner := ownedBy(s.MakeReady("w"))
	s.Apply(workload("StatefulSet", "db", owner, "", crashes))
	waiting := s.run("wait widgets.example.test/w")
	waiting.AwaitOutput("/db-0: failing")
	s.Apply(workload("StatefulSet", "db", owner, "", ""))
	waiting.AwaitOutput("/db-0 fails with an outdated template")
	s.Delete("Pod", "db-0")
	waiting.Succeeds()
}

func TestPodsOfAnOutdatedRevisionDoNotCount(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			s := newShell(t)
			spec := map[string]string{"DaemonSet": "updateStrategy: {type: OnDelete},"}[kind]
			assert.Contains(t, s.run("apply --grace-period 0s -f -", workload(kind, "app", "", spec, crashes)).Fails().LastLines(1), "exit code 1")
			s.run("apply --wait=false -f -", workload(kind, "app", "", spec, heldBack)).Succeeds()
			s.Await(kind, "app", func(obj *unstructured.Unstructured) bool {
				observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
				return observed == obj.GetGeneration() && obj.GetAnnotations()["deployment.kubernetes.io/revision"] != "1"
			})
			mended := s.run("wait --grace-period 0s --timeout 2s " + kind + "/app")
			assert.Equal(t, 3, mended.Wait(), "it waits for the new one")
			assert.NotContains(t, mended.Output(), "failing")
		})
	}
}

func TestTheGraceStartsOnceNothingElseIsOnItsWay(t *testing.T) {
	s := newShell(t)
	yaml := []string{workload("Deployment", "app", "", "", crashes), workload("StatefulSet", "db", "", "", heldBack)}
	applying := s.run("apply --grace-period 0s -f -", yaml...)
	applying.AwaitOutput("/app-", "back-off 2s")
	require.False(t, applying.Exited())
	s.Release("db-0")
	assert.Contains(t, applying.Fails().Output(), "has not recovered in 0s")

	yaml[1] = workload("StatefulSet", "cache", "", "", heldBack)
	applying = s.run("apply --grace-period 0s -f -", yaml...)
	applying.AwaitOutput("/app-", "failing")
	s.Patch("Pod", s.List("Pod", "app=app")[0].GetName(), `{"metadata": {"annotations": {"crdlink.dev/simulate-crash-loop": null}}}`)
	s.Await("Pod", "cache-0")
	s.Release("cache-0")
	applying.Succeeds()
}

func TestAnUnschedulablePodWaitsForItsNode(t *testing.T) {
	s := newShell(t)
	pod := strings.Replace(testenv.Pod{Name: "late", Unschedulable: true}.String(), "none-has-this", "NAMESPACE", 1)
	applying := s.run("apply --grace-period 0s -f -", pod)
	applying.AwaitOutput("/late: waiting: Unschedulable", "node affinity/selector")
	s.Patch("Node", s.List("Node", "")[0].GetName(), `{"metadata": {"labels": {"disk": "NAMESPACE"}}}`)
	assert.Equal(t, 1, strings.Count(applying.Succeeds().Output(), "warning: Pod "+s.Namespace+"/late: FailedScheduling"))
}

func TestABudgetOverPodsThatCannotBeCountedIsReady(t *testing.T) {
	s := newShell(t)
	s.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	s.Apply(testenv.Pod{Name: "member", Labels: "of: w", Owner: s.MakeReady("w")}.String())
	budget := "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {maxUnavailable: 1, selector: {matchLabels: {of: w}}}}"
	assert.Contains(t, s.run("apply -f -", budget).Succeeds().Output(), "ready: applied, but it allows no eviction")
}

func TestAnEndlessWaitNamesWhatSettlesIt(t *testing.T) {
	s := newShell(t)
	suspended := strings.Replace(job("j", "", "", ""), "backoffLimit: 0", "suspend: true", 1)
	s.run("apply -f -", suspended).AwaitOutput("spec.suspend", "--overrides '{job/j: {wait: false}}'")

	s.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	s.Apply(testenv.Pod{Name: "helper", Labels: "role: helper", Held: true, Owner: s.MakeReady("w")}.String())
	s.run("wait widgets.example.test/w").AwaitOutput("/helper: waiting", "name its labels in --ignore-pods")
	s.Patch("Widget", "w", `{"spec": {"size": 2}}`)
	s.run("wait widgets.example.test/w").AwaitOutput("for generation 1", "--overrides '{widget/w: {check_generation: false}}'")
	s.overriding("{'*': {check_generation: false}}", "wait widgets.example.test/w --ignore-pods role=helper").Succeeds()
	assert.Equal(t, 3, s.overriding("{'*': {check_generation: false}}", "status widgets.example.test/w --ignore-pods role=other").Wait())
}

func TestAnUnreadyObjectQuotesTheDeepestThingThatItOwns(t *testing.T) {
	s := newShell(t)
	s.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	request := s.part("request", s.Report("Widget", "w", "Ready=False", "Issuing"))
	s.Report("Part", "request", "Ready=False", "waiting for its order")
	waiting := s.run("wait widgets.example.test/w")
	waiting.AwaitOutput("Issuing; it owns Part", "waiting for its order")
	s.part("order", request)
	s.Report("Part", "order", "Ready=False", "issuer not found")
	waiting.AwaitOutput("Issuing; it owns Part", "/order", "issuer not found")
	status := s.run("status widgets.example.test/w")
	status.Wait()
	assert.Contains(t, status.Output(), "issuer not found")

	s.MakeReady("w")
	waiting.Succeeds() // an owned custom resource explains, and is not judged
}

func TestTheOperatorIsInDoubtOnlyIfNothingHasTouchedTheObject(t *testing.T) {
	s := newShell(t)
	s.run("apply --wait=false -f -", testenv.WidgetCRD, testenv.Widget("w", 1), testenv.Widget("parent", 1)).Succeeds()
	status := func(args string) string {
		process := s.run("status " + args)
		process.Wait()
		return process.Output()
	}
	assert.Contains(t, status("widgets.example.test/w"), "pods are simulated here, so its operator has to run under k8s_operator")
	s.tool("kubectl", "", "config", "rename-context", "crdlink-sandbox", "other").Succeeds()
	assert.Contains(t, status("widgets.example.test/w"), "is its operator running?")

	s.Hold("Widget", "w")
	s.Apply(testenv.Pod{Name: "member", Owner: s.Get("Widget", "parent")}.String())
	assert.NotContains(t, status("widgets.example.test/w widgets.example.test/parent"), "operator")
}

func TestAnInstallPrintsACountForWhatIsReadyAtOnce(t *testing.T) {
	s := newShell(t)
	yaml := []string{testenv.WidgetCRD, testenv.Pod{Name: "awaited", Held: true}.String(), service("type: LoadBalancer, ports: [{port: 80}]")}
	for i := range 40 {
		yaml = append(yaml, testenv.ConfigMap(fmt.Sprint("c", i)))
	}
	applying := s.run("apply -f -", yaml...)
	applying.AwaitOutput("4", "objects needed no wait")
	s.Release("awaited")
	log := applying.Succeeds().Output()
	assert.Contains(t, log, "/awaited: waiting")
	assert.Contains(t, log, "no external address yet", "a note is worth its line")
	assert.Less(t, strings.Count(log, "\n"), 10)
}
