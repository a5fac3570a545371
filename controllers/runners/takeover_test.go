package runners_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

// installOtherController puts in what testdata/takeover.yaml holds, under CRDs that stand in for that project's.
func (r *rig) installOtherController() {
	for _, kind := range []string{"Runner", "RunnerReplicaSet", "RunnerDeployment", "RunnerSet", "HorizontalRunnerAutoscaler"} {
		r.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.actions.summerwind.dev},
			spec: {group: actions.summerwind.dev, scope: Namespaced, names: {kind: %[1]s, plural: %[2]ss},
				versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind, strings.ToLower(kind)))
	}
	gitHub, err := github.NewPool(r.hub.APIURL(), r.clock).Client(r.options.Credentials)
	require.NoError(r.T, err)
	token, err := gitHub.RegistrationToken(r.T.Context(), app)
	require.NoError(r.T, err)
	stopped := httptest.NewTLSServer(http.NotFoundHandler())
	r.T.Cleanup(stopped.Close)
	text, err := os.ReadFile("testdata/takeover.yaml")
	require.NoError(r.T, err)
	filled := strings.NewReplacer("WEB_URL", r.hub.WebURL(), "THE_TOKEN", token.Value, "STOPPED_URL", stopped.URL).Replace(string(text))

	r.Apply(storageClass("Retain"))
	for _, object := range r.Objects(filled) {
		owners := object.GetOwnerReferences()
		for i, owner := range owners {
			owners[i].UID = r.Get(owner.APIVersion+"/"+owner.Kind, owner.Name).GetUID()
		}
		object.SetOwnerReferences(owners)
		manifest, err := object.MarshalJSON()
		require.NoError(r.T, err)
		r.Apply(string(manifest))
	}
}

// followManual runs the commands that the manual gives for the webhooks and the CRDs.
func (r *rig) followManual() {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs/guides/runner-takeover.md"))
	require.NoError(r.T, err)
	commands := regexp.MustCompile(`(?m)^ *kubectl (delete \w+webhookconfiguration|apply --server-side --force-conflicts).*$`).FindAllString(string(manual), -1)
	require.Len(r.T, commands, 3)
	shell := exec.Command("sh", "-ec", strings.Join(commands, "\n"))
	shell.Dir = testenv.Root()
	shell.Env = append(os.Environ(), "KUBECONFIG="+r.Kubeconfig, "HOME="+r.T.TempDir(), "RELEASE=actions-runner-controller",
		"PATH="+filepath.Dir(testenv.Tool(r.T, "kubectl"))+":"+os.Getenv("PATH"))
	testenv.Start(r.T, shell).Succeeds()
}

func TestTakingOverFromAnotherInstallationLosesNoJob(t *testing.T) {
	t.Parallel()
	r := newRigIn(testenv.NewWorld(t, testenv.Sandbox(t, sandbox.Options{APIServerFlags: []string{testenv.EnforceOwnerPermissions}})))
	r.simulate().installOtherController()
	const ofDeployment, ofSet = "pool-abcde-fghij", "cached-klmno-0"
	pods := map[string]types.UID{}
	finish := map[string]func(){}
	for _, name := range []string{ofDeployment, ofSet} {
		r.until(name+" has registered", func() bool { return r.registered(name) })
		pods[name] = r.pod(name).UID
		finish[name] = r.occupy(name)
	}
	r.Await("Pod", ofSet, func(pod *unstructured.Unstructured) bool { return len(pod.GetOwnerReferences()) == 1 })
	volume := r.volumeOf("cache-" + ofSet)

	r.followManual()
	r.install()
	r.start().awaitReason(deploymentKind, "pool", "Available", "1 of 1")
	r.awaitReason(runnerSetKind, "cached", "RollingOut", "1 of 1", "waiting for 1 of an older template")
	r.awaitRequests(fakegithub.DeleteRunner, 2)
	r.start().hub.Fail(fakegithub.Failure{Route: fakegithub.DeleteRunner, Status: http.StatusForbidden})
	r.awaitReason(runnerSetKind, "cached", "RollingOut", "not removed yet: runner "+ofSet, "kubectl delete pod")
	r.hub.ClearFailures()
	r.awaitRequests(fakegithub.DeleteRunner, 2)
	assert.Equal(t, []string{"pool-abcde"}, []string{r.List(setKind, "runner-deployment-name=pool")[0].GetName()})
	assert.NotNil(t, r.Get("StatefulSet", "cached-klmno"))
	for name, uid := range pods {
		r.requireAlive(name)
		assert.Equal(t, uid, r.pod(name).UID)
		finish[name]()
	}

	r.awaitRemoved(ofDeployment)
	r.AwaitGone("StatefulSet", "cached-klmno")
	r.AwaitGone("Pod", ofSet)
	r.awaitVolume(volume, corev1.VolumeAvailable)
	r.awaitReason(runnerSetKind, "cached", "Available")
	r.awaitReason(deploymentKind, "pool", "Available")
	assert.Empty(t, r.hub.LostJobs())
	assert.Len(t, r.hub.Runners(app), 2)
	r.assertUnregisteredFirst()
}
