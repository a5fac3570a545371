package tilt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// api is the API server of a running Tilt.
type api struct {
	*cluster.Client
	session Session
}

func (s Session) connect(ctx context.Context) (*api, error) {
	path, name := filepath.Join(devDir(), "config"), "tilt-"+s.Port
	if s.Port == defaultPort {
		name = "tilt-default"
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}, &clientcmd.ConfigOverrides{CurrentContext: name}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("finding Tilt's API in %s: %w", path, err)
	}
	client, err := cluster.New(config, "")
	if err != nil {
		return nil, err
	}
	client.WatchesFromNow = true
	// Every other port belongs to one Tilt at a time.
	if s.Port == "0" {
		var running tiltSession
		if err := client.Get(ctx, sessions, "", "Tiltfile", &running); err != nil || running.Status.PID != s.PID {
			return nil, errors.New("another Tilt with --port 0 has taken this one's place in " + path + "; give each its own port or TILT_DEV_DIR")
		}
	}
	return &api{client, s}, nil
}

// devDir follows Tilt's own search.
func devDir() string {
	for _, variable := range []string{"WMDAEMON_HOME", "WINDMILL_DIR", "TILT_DEV_DIR"} {
		if dir := os.Getenv(variable); dir != "" {
			return dir
		}
	}
	home, _ := os.UserHomeDir()
	if info, err := os.Stat(filepath.Join(home, ".windmill")); err == nil && info.IsDir() {
		return filepath.Join(home, ".windmill")
	}
	return filepath.Join(home, ".tilt-dev")
}

// object is any of Tilt's objects that has a spec.
type object[Spec any] struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Spec              `json:"spec"`
}

func typeOf(resource cluster.Resource) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: resource.GroupVersion().String(), Kind: resource.Kind}
}

// metaFor returns the metadata of an object that goes when row does, and whose logs belong on the resource shownOn.
func metaFor(name, row, shownOn string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Labels: map[string]string{rowLabel: rowID(row)},
		Annotations: map[string]string{resourceAnnotation: shownOn, "tilt.dev/log-span-id": name},
	}
}

// put creates an object, or replaces its spec.
func put[Spec any](ctx context.Context, a *api, resource cluster.Resource, meta metav1.ObjectMeta, spec Spec) error {
	whole := object[Spec]{typeOf(resource), meta, spec}
	err := a.Create(ctx, resource, "", whole)
	if apierrors.IsAlreadyExists(err) {
		err = a.Merge(ctx, resource, "", meta.Name, whole)
	}
	if err != nil {
		return fmt.Errorf("writing Tilt's %s %s: %w", resource.Kind, meta.Name, err)
	}
	return nil
}

func (a *api) remove(ctx context.Context, resource cluster.Resource, name string) error {
	if err := a.Delete(ctx, resource, "", name, nil); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting Tilt's %s %s: %w", resource.Kind, name, err)
	}
	return nil
}

// list decodes every object that query selects.
func list[T any](ctx context.Context, a *api, query cluster.Query) ([]T, error) {
	var all []T
	var undecodable error
	_, err := a.List(ctx, query, func(item cluster.Item) {
		var one T
		undecodable = errors.Join(undecodable, item.Into(&one))
		all = append(all, one)
	})
	if err = errors.Join(err, undecodable); err != nil {
		return nil, fmt.Errorf("listing Tilt's %s: %w", query.Resource.Plural, err)
	}
	return all, nil
}

// watch caches the objects that query selects.
func watch[T any](ctx context.Context, a *api, query cluster.Query, changed func()) *cluster.Cache[T] {
	return cluster.Watch(ctx, a.Client, query, func(item cluster.Item) (one T, keep bool) {
		keep = !item.Gone && item.Into(&one) == nil
		return one, keep
	}, changed)
}

// await returns once the named object, or its absence, satisfies done.
func await[T any](ctx context.Context, a *api, resource cluster.Resource, name string, done func(one T, exists bool) bool) error {
	changed := cluster.NewSignal()
	cache := watch[T](ctx, a, cluster.Query{Resource: resource, Fields: cluster.Named(name)}, changed.Notify)
	defer cache.Stop()
	for changed.Wait(ctx) {
		if seen := cache.Get("", name); seen.Err == nil && done(seen.Item, seen.Found) {
			return nil
		}
	}
	return ctx.Err()
}

// trigger runs Tilt's own command, which knows how each version of Tilt wants to be asked.
func (a *api) trigger(ctx context.Context, row string) error {
	args := []string{"trigger", "--port", a.session.Port}
	if a.session.Host != "" {
		args = append(args, "--host", a.session.Host)
	}
	if output, err := exec.CommandContext(ctx, a.session.Executable, append(args, "--", row)...).CombinedOutput(); err != nil {
		return fmt.Errorf("triggering the row: %w: %s", err, output)
	}
	return nil
}
