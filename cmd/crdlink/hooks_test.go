package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"

	"github.com/crdlink/crdlink/internal/testenv"
)

func hook(events string, more ...string) string {
	return strings.Join(append(more, "helm.sh/hook: '"+events+"'"), ", ")
}

func object(kind, name, annotations, fields string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s, annotations: {%s}}, %s}", kind, name, annotations, fields)
}

// followCreations returns what gives the Jobs and Deployments that were created since it was last called, in the order of that.
func (s shell) followCreations() func() []string {
	client := metadata.NewForConfigOrDie(s.Cluster.Config)
	since := "0"
	return func() (names []string) {
		type creation struct{ name, version string }
		var all []creation
		until := since
		for _, resource := range []schema.GroupVersionResource{batchv1.SchemeGroupVersion.WithResource("jobs"), appsv1.SchemeGroupVersion.WithResource("deployments")} {
			// A marker ends the replay of each kind.
			marker := strings.Replace(job("marker", "", "", ""), "backoffLimit: 0", "suspend: true", 1)
			kind := "Job"
			if resource.Group == "apps" {
				marker, kind = strings.Replace(deployment("replicas: 0,", ""), "name: app", "name: marker", 1), "Deployment"
			}
			s.Apply(marker)
			end := s.Get(kind, "marker")
			s.Delete(kind, "marker")
			until = end.GetResourceVersion()
			if since == "0" {
				continue
			}
			replay, err := client.Resource(resource).Namespace(s.Namespace).Watch(context.Background(), metav1.ListOptions{ResourceVersion: since})
			require.NoError(s.T, err)
			for event := range replay.ResultChan() {
				seen, isObject := event.Object.(*metav1.PartialObjectMetadata)
				require.True(s.T, isObject, "%v", event.Object)
				if seen.UID == end.GetUID() {
					replay.Stop()
					break
				}
				if event.Type == watch.Added {
					all = append(all, creation{seen.Name, seen.ResourceVersion})
				}
			}
		}
		since = until
		slices.SortFunc(all, func(a, b creation) int {
			return cmp.Or(len(a.version)-len(b.version), cmp.Compare(a.version, b.version))
		})
		for _, one := range all {
			names = append(names, one.name)
		}
		return names
	}
}

func TestAChartEndsAsWithHelm(t *testing.T) {
	ours := newShell(t)
	theirs := ours.twin()
	const always = "helm.sh/hook-delete-policy: 'before-hook-creation, hook-succeeded'"
	templates := []string{
		deployment("", "args: ['{{ .Values.round }}'], {{ if .Values.extra }}env: [{name: EXTRA, value: x}]{{ end }}"),
		object("ServiceAccount", "app", "", ""),
		object("ServiceAccount", "app", hook("pre-install", always), ""),
		object("ConfigMap", "settings", hook("pre-install,pre-upgrade", "helm.sh/hook-weight: '-9'"), "data: {round: '{{ .Values.round }}'}"),
		"{{ if .Values.extra }}" + object("ConfigMap", "extra", "", "") + "{{ end }}",
		job("z-first", hook("pre-install, PRE-UPGRADE", "helm.sh/hook-weight: '-1'"), "", "'{{ .Values.round }}'"),
		job("b-third", hook("pre-install,pre-upgrade", always), "", ""),
		job("a-second", hook("pre-install", "helm.sh/hook-weight: heavy"), "", ""),
		job("after-install", hook("post-install"), "", ""),
		job("after-upgrade", hook("post-upgrade", always), "", ""),
		job("before-delete", hook("pre-delete"), "", "'{{ .Values.round }}'"),
		job("after-delete", hook("post-delete", always), "", ""),
		job("test", hook("test"), "", ""),
		job("rollback", hook("pre-rollback"), "", ""),
		job("unknown", hook("pre-install,some-day"), "", ""),
	}
	require.NoError(t, os.MkdirAll(filepath.Join(ours.dir, "chart", "templates"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(ours.dir, "chart", "Chart.yaml"), []byte("{apiVersion: v2, name: app, version: 1.0.0}"), 0o600))
	for i, template := range templates {
		// Helm takes text that starts with a brace for JSON.
		require.NoError(t, os.WriteFile(filepath.Join(ours.dir, "chart", "templates", fmt.Sprint(i, ".yaml")), []byte("# YAML\n"+template), 0o600))
	}
	createdByUs, createdByHelm := ours.followCreations(), theirs.followCreations()
	createdByUs()
	createdByHelm()
	var rendered string
	for _, round := range []struct{ command, values, order string }{
		{"install", "round=1,extra=true", "z-first a-second b-third app after-install"},
		{"upgrade", "round=2", "z-first b-third after-upgrade"},
	} {
		helm := theirs.tool("helm", "", round.command, "app", "chart", "--set", round.values)
		rendered = ours.tool("helm", "", "template", "app", "chart", "--set", round.values).Succeeds().Output()
		_, rendered, _ = strings.Cut(rendered, "---\n") // after its note on the unknown hook
		ours.run("apply --name app -f -", rendered).Succeeds()
		helm.Succeeds()
		assert.Equal(t, strings.Fields(round.order), createdByHelm())
		assert.Equal(t, strings.Fields(round.order), createdByUs())
		everything := rendered + "\n---\n" + testenv.ConfigMap("extra")
		assert.Equal(t, theirs.stored(everything), ours.stored(everything))
	}
	ours.run("apply --name app -f -", rendered).Succeeds()
	assert.Empty(t, createdByUs(), "an unchanged run repeats none")

	helm := theirs.tool("helm", "", "uninstall", "app")
	ours.run("delete --name app").Succeeds()
	helm.Succeeds()
	assert.Equal(t, []string{"before-delete", "after-delete"}, createdByHelm())
	assert.Equal(t, []string{"before-delete", "after-delete"}, createdByUs())
	assert.Empty(t, strings.ReplaceAll(ours.stored(rendered), "---\nabsent", ""), "hooks go too")
	assert.Empty(t, ours.List("Secret", ""))
}

func TestPreHooksHoldTheRestBackAndPostHooksHoldGreenBack(t *testing.T) {
	s := newShell(t)
	pod := object("Pod", "after", hook("post-install", heldBack), "spec: {restartPolicy: Never, containers: [{name: main, image: app}]}")
	yaml := []string{testenv.WidgetCRD, testenv.Widget("w", 1), testenv.ConfigMap("plain"), job("before", hook("pre-install"), heldBack, ""), pod}
	killed := s.run("apply -f -", yaml...)
	killed.AwaitOutput("pre-install hook Job", "1 active")
	assert.NotNil(t, s.Get("CRD", testenv.WidgetCRDName))
	assert.Nil(t, s.Get("ConfigMap", "plain"))
	running := s.Get("Job", "before").GetUID()
	killed.Kill()

	killed = s.run("apply -f -", yaml...)
	killed.AwaitOutput("pre-install hook Job", "1 active")
	s.Release(s.List("Pod", "")[0].GetName())
	killed.AwaitOutput("[before-", "[simulated]")
	s.Await("Pod", "after") // though the Widget is not ready
	killed.Kill()

	s.MakeReady("w")
	last := s.run("apply -f -", yaml...)
	last.AwaitOutput("post-install hook Pod", "waiting")
	assert.Equal(t, 3, s.run("apply --timeout 1s -f -", yaml...).Wait())
	s.Release("after")
	last.Succeeds()
	assert.Equal(t, running, s.Get("Job", "before").GetUID(), "a hook is taken up where it was left")
}

func TestAFailedHookFailsTheRowWithItsLogAndRunsAgain(t *testing.T) {
	s := newShell(t)
	account := object("ServiceAccount", "migrate", hook("pre-install", "helm.sh/hook-delete-policy: hook-succeeded"), "")
	yaml := []string{deployment("", ""), account, job("migrate", hook("pre-install"), exitsBadly, "")}
	end := s.run("apply -f -", yaml...).Fails().LastLines(12)
	assert.Regexp(t, `(?s)pre-install hook Job .*/migrate: the job failed.*its log ends:.*exit.* 3`, end)
	assert.Nil(t, s.Get("Deployment", "app"))
	assert.Nil(t, s.Get("ServiceAccount", "migrate"))
	first := s.Get("Job", "migrate").GetUID()
	s.run("apply -f -", yaml...).Fails()
	assert.NotEqual(t, first, s.Get("Job", "migrate").GetUID())

	s.run("apply -f -", deployment("", ""), job("migrate", hook("pre-install", "helm.sh/hook-delete-policy: hook-failed"), exitsBadly, "")).Fails()
	assert.Nil(t, s.Get("Job", "migrate"))
	s.run("apply -f -", deployment("", ""), job("seed", hook("post-install"), exitsBadly, "")).Fails()
	mended := s.run("apply -f -", deployment("", ""), strings.Replace(job("seed", hook("post-install"), "", ""), "backoffLimit", "ttlSecondsAfterFinished: 0, backoffLimit", 1))
	assert.Contains(t, mended.Succeeds().Output(), "/seed: completed", "an install that failed still owes its hooks")
}

func TestHooksNeverDeleteDataOrWhatIsNoHook(t *testing.T) {
	s := newShell(t)
	every := hook("pre-install,pre-upgrade,post-upgrade", "helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'")
	s.Apply(object("Secret", "users", "", "stringData: {theirs: a}"))
	hooks := strings.Join([]string{
		object("PersistentVolumeClaim", "data", every, "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}"),
		object("Namespace", "NAMESPACE-extra", every, ""),
		strings.Replace(testenv.WidgetCRD, "metadata:", "metadata:\n  annotations: {"+every+"}", 1),
		object("ConfigMap", "kept", every+", helm.sh/resource-policy: keep", ""),
		object("Secret", "users", every, "stringData: {theirs: b}"),
	}, "\n---\n")
	uids := func(yaml string) (all []types.UID) {
		for _, obj := range s.Objects(yaml) {
			live := s.Get(obj.GetKind(), obj.GetName())
			require.NotNil(t, live, obj.GetName())
			require.False(t, testenv.Terminating(live), obj.GetName())
			all = append(all, live.GetUID())
		}
		return all
	}
	shared := object("ConfigMap", "shared", every, "data: {from: hook}")
	plain := object("ConfigMap", "shared", "", "data: {from: chart}")
	s.run("apply --name app -f -", hooks, shared, plain, deployment("", "")).Succeeds()
	before := uids(hooks + "\n---\n" + plain)
	s.run("apply --name app -f -", hooks, shared, plain, deployment("", "args: [edited]")).Succeeds()
	assert.Equal(t, before, uids(hooks+"\n---\n"+plain))
	assert.Equal(t, "chart", text(s.Get("ConfigMap", "shared"), "data", "from"))
	s.run("delete --name app --delete-namespaces").Succeeds()
	assert.Equal(t, before[:len(before)-1], uids(hooks))

	s.Apply(job("theirs", "", "", "one"))
	theirs := s.Get("Job", "theirs").GetUID()
	assert.Contains(t, s.run("apply -f -", job("theirs", hook("pre-install"), "", "two")).Fails().Output(), "an object that is no hook has its name")
	assert.Equal(t, theirs, s.Get("Job", "theirs").GetUID())
}

func TestDeleteHooksRunOnlyIfTheWorkloadsGo(t *testing.T) {
	s := newShell(t)
	before, after := job("before", hook("pre-delete"), "", ""), job("after", hook("post-delete"), "", "")
	s.run("apply --name one -f -", deployment("", ""), before, after).Succeeds()
	s.run("apply --name two -f -", deployment("", "")).Succeeds()
	assert.NotContains(t, s.run("delete --name one").Succeeds().Output(), "hook Job")
	assert.NotNil(t, s.Get("Deployment", "app"))

	database := strings.Replace(gadget(""), "name: g", "name: g, annotations: {helm.sh/resource-policy: keep}", 1)
	s.run("apply --name db -f -", gadgetCRD, database, before).Succeeds()
	assert.NotContains(t, s.run("delete --name db").Succeeds().Output(), "hook Job", "a custom resource stands in for a workload")

	yaml := []string{deployment("", ""), before, job("after", hook("post-delete"), exitsBadly, "")}
	s.run("apply --name two -f -", yaml...).Succeeds()
	failed := s.run("delete --name two").Fails().Output()
	assert.Contains(t, failed, "/before: completed")
	assert.Regexp(t, `(?s)post-delete hook Job .*its log ends:`, failed)
	again := s.run("delete --name two").Fails()
	assert.NotContains(t, again.Output(), "/before: completed")
	s.tool("kubectl", "", strings.Fields(again.LastLines(1))[1:]...).Succeeds()
	s.run("delete --name two").Succeeds()
	assert.Empty(t, s.List("Job", ""))
}

func TestAnUpgradeIsKnownThroughARenameAndRunsItsJobsAnew(t *testing.T) {
	s := newShell(t)
	hooks := []string{
		object("Namespace", "NAMESPACE-made", hook("pre-install"), ""), object("Secret", "password", hook("pre-install"), ""),
		job("migrate", hook("pre-install,pre-upgrade", "helm.sh/hook-delete-policy: hook-failed"), "", ""),
	}
	elsewhere := func(name string) string {
		return strings.Replace(deployment("", ""), "{name: app}", "{name: "+name+", namespace: NAMESPACE-made}", 1)
	}
	s.run("apply --name app -f -", append(hooks, elsewhere("old"))...).Succeeds()
	password, migrate := s.Get("Secret", "password").GetUID(), s.Get("Job", "migrate").GetUID()
	assert.Contains(t, s.run("apply --name app -f -", append(hooks, elsewhere("new"))...).Succeeds().Output(), "pre-upgrade hook")
	assert.Equal(t, password, s.Get("Secret", "password").GetUID())
	assert.NotEqual(t, migrate, s.Get("Job", "migrate").GetUID())
	assert.Len(t, s.In("NAMESPACE-made").List("Secret", ""), 1, "the earlier record is pruned")
}

func TestAPostInstallHookMayBeWhatMakesAWebhookTrusted(t *testing.T) {
	s := newShell(t)
	webhook := s.NewWebhook()
	webhook.Allow()
	untrusted := regexp.MustCompile(`, caBundle: [^}]*`).ReplaceAllString(webhook.Configuration, "")
	applying := s.run("apply -f -", gadgetCRD, untrusted, gadget(""), job("patch", hook("post-install"), "", ""))
	applying.AwaitOutput("post-install hook", "completed")
	s.Apply(webhook.Configuration)
	applying.Succeeds()
}
