package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/kube/yaml"
	"github.com/crdlink/crdlink/internal/testenv"
)

// tool starts kubectl or Helm in the shell's namespace.
func (s shell) tool(name, stdin string, args ...string) *testenv.Process {
	cmd := exec.Command(testenv.Tool(s.T, name), args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"KUBECONFIG=" + s.Kubeconfig, "HOME=" + s.dir}
	cmd.Stdin = strings.NewReader(s.Expand(stdin))
	return testenv.Start(s.T, cmd)
}

func (s shell) kubectlApply(yaml string) *testenv.Process {
	return s.tool("kubectl", yaml, "apply", "--warnings-as-errors=false", "-f", "-")
}

// twin returns a shell with the same API group, and a namespace of its own.
func (s shell) twin() shell {
	world := testenv.NewWorld(s.T, s.Cluster)
	world.Group = s.Group
	return shell{world, s.dir}
}

var (
	// bookkeeping finds the labels and annotations of the tools and of Kubernetes.
	bookkeeping = regexp.MustCompile(`^(crdlink\.dev/(owner|origin|hook-run)|kubectl\.kubernetes\.io/.*|meta\.helm\.sh/.*|deployment\.kubernetes\.io/.*|app\.kubernetes\.io/managed-by|.*controller-uid)$`)
	// assigned fields are the server's to choose.
	assigned = sets.New("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "namespace", "status", "clusterIP", "clusterIPs", "nodePort")
)

// content returns an object as YAML, without what differs between two applications of it.
func content(t testing.TB, obj *unstructured.Unstructured) string {
	if obj == nil {
		return "absent"
	}
	var strip func(value any)
	strip = func(value any) {
		switch parent := value.(type) {
		case []any:
			for _, item := range parent {
				strip(item)
			}
		case map[string]any:
			for name, child := range parent {
				strip(child)
				children, isMap := child.(map[string]any)
				if assigned.Has(name) || bookkeeping.MatchString(name) || isMap && len(children) == 0 && (name == "labels" || name == "annotations") {
					delete(parent, name)
				}
			}
		}
	}
	strip(obj.Object)
	text, err := yaml.Marshal(obj.Object)
	require.NoError(t, err)
	return string(text)
}

// stored returns the content of what the cluster has under the names in some YAML.
func (s shell) stored(text string) string {
	var all strings.Builder
	for _, obj := range s.Objects(text) {
		all.WriteString("---\n" + content(s.T, s.Get(obj.GetAPIVersion()+"/"+obj.GetKind(), obj.GetName())))
	}
	return all.String()
}

// created returns the content that some YAML would have in an empty namespace.
func (s shell) created(text string) string {
	var all strings.Builder
	for _, obj := range s.Objects(text) {
		plural, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
		resource := dynamic.NewForConfigOrDie(quiet(s.Cluster.Config)).Resource(plural).Namespace(metav1.NamespaceDefault)
		fresh, err := resource.Create(context.Background(), obj.Unstructured, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		require.NoError(s.T, err)
		all.WriteString("---\n" + content(s.T, fresh))
	}
	return all.String()
}

func quiet(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	return config
}

func deployment(spec, container string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {app: app}}, %s
		template: {metadata: {labels: {app: app}}, spec: {containers: [{name: main, image: app, %s}]}}}}`, spec, container)
}

func job(name, annotations, podAnnotations, args string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {%s}}, spec: {backoffLimit: 0,
		template: {metadata: {annotations: {%s}}, spec: {restartPolicy: Never, containers: [{name: main, image: app, args: [%s]}]}}}}`, name, annotations, podAnnotations, args)
}

const (
	exitsBadly = "crdlink.dev/simulate-exit-code: '3'"
	heldBack   = "crdlink.dev/manual-status: 'true'"
)

// gadgetCRD has lists, maps, defaults and a field that may be null.
const gadgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer, default: 1}
                extras: {type: array, items: {type: string}}
                config: {type: object, additionalProperties: {type: string}}
                note: {type: string, nullable: true}
                tls: {type: object, properties: {caBundle: {type: string}, mode: {type: string}}}
                parts:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items: {type: object, required: [name], properties: {name: {type: string}, tags: {type: array, items: {type: string}}}}
`

func gadget(spec string) string {
	return "{apiVersion: example.test/v1, kind: Gadget, metadata: {name: g}, spec: {" + spec + "}}"
}

func service(spec string) string {
	return "{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {selector: {app: app}, " + spec + "}}"
}

func secret(fields string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: s}, " + fields + "}"
}
