//go:build long

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/testenv"
)

// operatorNamespaces are for the installs that expect to be given one.
var operatorNamespaces = map[string]string{
	"argo-cd": "argocd", "cert-manager": "cert-manager", "external-secrets": "external-secrets", "gatekeeper": "gatekeeper-system",
	"istio": "istio-system", "keda": "keda", "kyverno": "kyverno", "rabbitmq": "cert-manager",
}

// operatorOverrides are for custom resources that only a running operator makes ready.
var operatorOverrides = map[string]string{
	"knative":  "{'Certificate': {'wait': False}}",
	"rabbitmq": "{'Certificate': {'wait': False}, 'Issuer': {'wait': False}}",
}

// collectionTimeout covers the 30 s in which the garbage collector learns that a kind has gone.
const collectionTimeout = 45 * time.Second

func TestOperatorsComeUpTwiceAndLeaveNothing(t *testing.T) {
	installs, err := filepath.Glob(filepath.Join(testenv.Shared(t, "operators"), "*", "install.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, installs)
	for _, install := range installs {
		name := filepath.Base(filepath.Dir(install))
		t.Run(name, func(t *testing.T) {
			p := newProjectAlone(t, "one-row")
			arguments := fmt.Sprintf("%q, %q", name, install)
			if namespace, given := operatorNamespaces[name]; given {
				arguments += fmt.Sprintf(", namespace=%q", namespace)
			}
			if overrides, given := operatorOverrides[name]; given {
				arguments += ", overrides=" + overrides
			}
			p.tiltfile("k8s_link(" + arguments + ")")
			p.Await("ConfigMap", "kube-root-ca.crt")
			before, err := listCluster(t, p.Cluster.Config)
			require.NoError(t, err)

			assert.NotContains(t, p.ci().Succeeds().Output(), "-delete hook")
			// Discovery follows an APIService's condition with a delay of its own.
			var installed listing
			require.EventuallyWithT(t, func(collect *assert.CollectT) {
				installed, err = listCluster(t, p.Cluster.Config)
				assert.NoError(collect, err)
			}, testenv.Timeout, 100*time.Millisecond)
			kept := keptObjects(t, install, installed)
			assert.NotRegexp(t, `(pre|post)-\w+ hook`, p.ci().Succeeds().Output())
			down := p.down().Succeeds()
			for _, hook := range deleteHooks(t, install) {
				assert.True(t, down.Printed("-delete hook", hook.Name), "%s runs at teardown", hook)
				for ref := range installed {
					assert.False(t, ref.Kind == hook.Kind && ref.Name == hook.Name, "%s ran at install", hook)
				}
			}

			assert.EventuallyWithT(t, func(collect *assert.CollectT) {
				after, err := listCluster(t, p.Cluster.Config)
				require.NoError(collect, err)
				assert.Empty(collect, leftovers(before, after, kept), "left behind")
				assert.Empty(collect, missing(before, after), "there before the install, and lost")
				assert.Empty(collect, missing(kept, after), "marked as kept, and lost")
			}, collectionTimeout, time.Second)
		})
	}
}

// listing holds every object of a cluster.
type listing map[manifest.Ref]metav1.ObjectMeta

// listCluster lists every kind but events, which are a log. It fails if any API does not answer discovery.
func listCluster(t *testing.T, config *rest.Config) (listing, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	groups, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerPreferredResources()
	if err != nil {
		return nil, err
	}
	client := metadata.NewForConfigOrDie(config)
	objects := listing{}
	for _, group := range groups {
		version, err := schema.ParseGroupVersion(group.GroupVersion)
		if err != nil {
			return nil, err
		}
		for _, resource := range group.APIResources {
			if resource.Kind == "Event" || !slices.Contains(resource.Verbs, "watch") {
				continue
			}
			list, err := client.Resource(version.WithResource(resource.Name)).List(t.Context(), metav1.ListOptions{})
			if err != nil {
				return nil, fmt.Errorf("listing %s: %w", resource.Name, err)
			}
			for _, item := range list.Items {
				objects[manifest.Ref{Group: version.Group, Kind: resource.Kind, Namespace: item.Namespace, Name: item.Name}] = item.ObjectMeta
			}
		}
	}
	return objects, nil
}

// keptObjects finds in the cluster what the install marks as kept. It also checks that all of the install is there.
func keptObjects(t *testing.T, install string, installed listing) listing {
	declared, err := manifest.ReadPath(install)
	require.NoError(t, err)
	kept := listing{}
	for _, obj := range declared {
		found, annotations := false, obj.GetAnnotations()
		for ref, live := range installed {
			if ref.GroupKind() != obj.GroupVersionKind().GroupKind() || ref.Name != obj.GetName() {
				continue
			}
			found = true
			if annotations["tilt.dev/down-policy"] == "keep" || annotations["helm.sh/resource-policy"] == "keep" {
				kept[ref] = live
			}
		}
		// A hook may be deleted once it has run.
		assert.True(t, found || annotations["helm.sh/hook"] != "", "%s %s was not installed", obj.GetKind(), obj.GetName())
	}
	return kept
}

func deleteHooks(t *testing.T, install string) []manifest.Ref {
	declared, err := manifest.ReadPath(install)
	require.NoError(t, err)
	return manifest.Refs(slices.DeleteFunc(declared, func(obj manifest.Object) bool {
		return !strings.HasSuffix(obj.GetAnnotations()["helm.sh/hook"], "-delete")
	}))
}

func leftovers(before, after, kept listing) (names []string) {
	keptUIDs := map[types.UID]bool{}
	keptGroups := map[string]bool{}
	for ref, obj := range kept {
		keptUIDs[obj.UID] = true
		if ref.GroupKind() == manifest.CRDKind {
			_, group, _ := strings.Cut(ref.Name, ".")
			keptGroups[group] = true
		}
	}
	for ref, obj := range after {
		_, existed := before[ref]
		_, group, _ := strings.Cut(ref.Name, ".")
		switch {
		case existed, keptUIDs[obj.UID], ref.GroupKind() == manifest.NamespaceKind:
		// Kubernetes gives these to every namespace, and the APIService to every CRD.
		case ref.Kind == "ServiceAccount" && ref.Name == "default", ref.Kind == "ConfigMap" && ref.Name == "kube-root-ca.crt":
		case ref.Kind == "APIService" && keptGroups[group] && obj.Labels["kube-aggregator.kubernetes.io/automanaged"] != "":
		default:
			names = append(names, describeRef(ref))
		}
	}
	slices.Sort(names)
	return names
}

func missing(wanted, after listing) (names []string) {
	for ref, obj := range wanted {
		// The sandbox registers its own anew, once that of metrics-server has gone.
		registeredAnew := ref.Name == "v1beta1.metrics.k8s.io" && after[ref].UID != "" && after[ref].Annotations[inventory.OwnerAnnotation] == ""
		if after[ref].UID != obj.UID && !registeredAnew {
			names = append(names, describeRef(ref))
		}
	}
	slices.Sort(names)
	return names
}

func describeRef(ref manifest.Ref) string {
	return fmt.Sprintf("%s %s/%s", ref.GroupKind(), ref.Namespace, ref.Name)
}
