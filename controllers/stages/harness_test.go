package stages_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

var shared testenv.PackageSandbox

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

var (
	stageResource = v1alpha1.GroupVersion.WithResource("stages")
	pods          = corev1.SchemeGroupVersion.WithResource("pods")
	configMaps    = corev1.SchemeGroupVersion.WithResource("configmaps")
	jobs          = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
)

// world is one test's namespace in a sandbox.
type world struct {
	*testing.T
	cluster   *sandbox.Cluster
	client    kubernetes.Interface
	dynamic   dynamic.Interface
	namespace string
}

func newWorld(t *testing.T, cluster *sandbox.Cluster) world {
	w := world{T: t, cluster: cluster, client: kubernetes.NewForConfigOrDie(cluster.Config), dynamic: dynamic.NewForConfigOrDie(cluster.Config)}
	namespace, err := w.client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	w.namespace = namespace.Name
	w.await(corev1.SchemeGroupVersion.WithResource("serviceaccounts"), "default", func(*assert.CollectT, map[string]any) {})
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join(cluster.Dir, "stages.log"))
			t.Logf("stages.log:\n%s", log)
		}
	})
	return w
}

func sharedWorld(t *testing.T) world {
	t.Parallel()
	return newWorld(t, shared.Cluster(t))
}

func (w world) tryKubectl(input string, args ...string) (string, error) {
	flags := []string{"--kubeconfig", w.cluster.Kubeconfig, "--cache-dir", filepath.Join(w.cluster.Dir, "kubectl"), "--namespace", w.namespace}
	command := exec.CommandContext(w.Context(), testenv.Tool(w, "kubectl"), append(flags, args...)...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	return string(output), err
}

func (w world) kubectl(args ...string) string {
	w.Helper()
	output, err := w.tryKubectl("", args...)
	require.NoError(w, err, output)
	return output
}

// apply sends YAML in which NAMESPACE stands for the test's namespace, which keeps one test's Stages off another's objects.
func (w world) apply(yaml string) {
	w.Helper()
	documents, err := manifest.Read("test", bytes.ReplaceAll([]byte(yaml), []byte("NAMESPACE"), []byte(w.namespace)))
	require.NoError(w, err)
	for _, document := range documents {
		kind := document.GroupVersionKind()
		resource := kind.GroupVersion().WithResource(strings.ToLower(kind.Kind) + "s")
		w.eventually(func(c *assert.CollectT) {
			_, err := w.in(resource).Apply(w.Context(), document.GetName(), document.Unstructured, metav1.ApplyOptions{FieldManager: "test", Force: true})
			require.NoError(c, err)
		})
	}
}

func (w world) in(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	if resource == stageResource || resource.Resource == "nodes" || resource.Resource == "customresourcedefinitions" {
		return w.dynamic.Resource(resource)
	}
	return w.dynamic.Resource(resource).Namespace(w.namespace)
}

func (w world) eventually(check func(*assert.CollectT)) {
	w.Helper()
	require.EventuallyWithT(w, check, 2*time.Minute, 50*time.Millisecond)
}

// await returns an object once it exists and passes check.
func (w world) await(resource schema.GroupVersionResource, name string, check func(*assert.CollectT, map[string]any)) (found *unstructured.Unstructured) {
	w.Helper()
	w.eventually(func(c *assert.CollectT) {
		object, err := w.in(resource).Get(w.Context(), name, metav1.GetOptions{})
		require.NoError(c, err)
		found = object
		check(c, object.Object)
	})
	return found
}

func (w world) awaitField(resource schema.GroupVersionResource, name string, want any, path ...string) *unstructured.Unstructured {
	w.Helper()
	return w.await(resource, name, func(c *assert.CollectT, object map[string]any) {
		assert.EqualValues(c, want, objects.Field(object, path...), path)
	})
}

// awaitCondition waits for a condition that describes the object's present generation, if it names any.
func (w world) awaitCondition(resource schema.GroupVersionResource, name, kind, status string) *unstructured.Unstructured {
	w.Helper()
	return w.await(resource, name, func(c *assert.CollectT, object map[string]any) {
		found := condition(object, kind)
		assert.Equal(c, status, found["status"], "%s of %s: %v", kind, name, object["status"])
		if observed := found["observedGeneration"]; observed != nil {
			assert.Equal(c, objects.Field(object, "metadata", "generation"), observed)
		}
	})
}

func condition(object map[string]any, kind string) map[string]any {
	return objects.Find(objects.List(object, "status", "conditions"), "type", kind)
}

func (w world) awaitGone(resource schema.GroupVersionResource, name string) {
	w.Helper()
	w.eventually(func(c *assert.CollectT) {
		_, err := w.in(resource).Get(w.Context(), name, metav1.GetOptions{})
		assert.True(c, apierrors.IsNotFound(err), "%s is still there", name)
	})
}

func (w world) awaitEvent(name, reason string) (event corev1.Event) {
	w.Helper()
	w.eventually(func(c *assert.CollectT) {
		events, err := w.client.CoreV1().Events(w.namespace).List(w.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name + ",reason=" + reason})
		require.NoError(c, err)
		require.NotEmpty(c, events.Items)
		event = events.Items[0]
	})
	return event
}

func (w world) patch(resource schema.GroupVersionResource, name, patch string, subresource ...string) {
	w.Helper()
	_, err := w.in(resource).Patch(w.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	require.NoError(w, err)
}

func (w world) delete(resource schema.GroupVersionResource, name string) {
	w.Helper()
	require.NoError(w, w.in(resource).Delete(w.Context(), name, metav1.DeleteOptions{}))
}

func (w world) applyStage(name, spec string) {
	w.Helper()
	w.apply("apiVersion: kwok.x-k8s.io/v1alpha1\nkind: Stage\nmetadata: {name: NAMESPACE-" + name + "}\nspec:" + spec)
}

// stage puts a Stage in force.
func (w world) stage(name, spec string) {
	w.Helper()
	w.applyStage(name, spec)
	w.awaitCondition(stageResource, w.namespace+"-"+name, "Ready", "True")
}

// pod makes a pod with one container, main. The arguments are further entries of flow maps.
func (w world) pod(name, metadata, spec string) {
	w.Helper()
	w.apply("{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", " + metadata + "}, spec: {containers: [{name: main, image: 'app:1'}], " + spec + "}}")
}

const jobWithInitContainer = `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    spec:
      restartPolicy: Never
      initContainers: [{name: prepare, image: tool}]
      containers: [{name: main, image: app}]
`
