// Package api talks to the API server of a running Tilt.
package api

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/tilt"
)

// Client is the API server of a running Tilt.
type Client struct {
	*cluster.Client
	Session tilt.Session
	watches *watches
}

// Connect finds the API of a session's Tilt. The client's watches last until ctx ends.
func Connect(ctx context.Context, s tilt.Session) (*Client, error) {
	path, name := filepath.Join(devDir(), "config"), "tilt-"+s.Port
	if s.Port == tilt.DefaultPort {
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
		var running Session
		if err := client.Get(ctx, Sessions, "", "Tiltfile", &running); err != nil || running.Status.PID != s.PID {
			return nil, errors.New("another Tilt with --port 0 has taken this one's place in " + path + "; give each its own port or TILT_DEV_DIR")
		}
	}
	return &Client{client, s, newWatches(ctx)}, nil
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

// Object is any of Tilt's objects that has a spec.
type Object[Spec any] struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Spec              `json:"spec"`
}

// TypeOf returns the type that an object of resource has to state.
func TypeOf(resource cluster.Resource) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: resource.GroupVersion().String(), Kind: resource.Kind}
}

// MetaFor returns the metadata of an object that goes when row does, and whose logs belong on the resource shownOn.
func MetaFor(name, row, shownOn string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Labels: map[string]string{RowLabel: RowID(row)},
		Annotations: map[string]string{ResourceAnnotation: shownOn, "tilt.dev/log-span-id": name},
	}
}

// Put creates an object, or replaces its spec.
func Put[Spec any](ctx context.Context, a *Client, resource cluster.Resource, meta metav1.ObjectMeta, spec Spec) error {
	whole := Object[Spec]{TypeOf(resource), meta, spec}
	err := a.Create(ctx, resource, "", whole)
	if apierrors.IsAlreadyExists(err) {
		err = a.Merge(ctx, resource, "", meta.Name, whole)
	}
	if err != nil {
		return fmt.Errorf("writing Tilt's %s %s: %w", resource.Kind, meta.Name, err)
	}
	return nil
}

// Remove deletes an object, if it exists.
func (a *Client) Remove(ctx context.Context, resource cluster.Resource, name string) error {
	if err := a.Delete(ctx, resource, "", name, nil); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting Tilt's %s %s: %w", resource.Kind, name, err)
	}
	return nil
}

// List decodes every object that query selects.
func List[T any](ctx context.Context, a *Client, query cluster.Query) ([]T, error) {
	var all []T
	var undecodable error
	_, err := a.List(ctx, query, func(item cluster.Item) {
		var one T
		undecodable = errors.Join(undecodable, item.Into(&one))
		all = append(all, one)
	})
	err = errors.Join(err, undecodable)
	if err != nil {
		return nil, fmt.Errorf("listing Tilt's %s: %w", query.Resource.Plural, err)
	}
	return all, nil
}

// StartCommand has Tilt run `crdlink tilt` with args, once, and returns the command's name. Its output goes to row, if one is given.
func (a *Client) StartCommand(ctx context.Context, row string, args ...string) (string, error) {
	self, selfErr := os.Executable()
	dir, dirErr := os.Getwd()
	if err := errors.Join(selfErr, dirErr); err != nil {
		return "", err
	}
	// Tilt may not notice that a command was deleted and created again, so no name is used twice.
	meta := metav1.ObjectMeta{Name: "crdlink-" + args[0] + "-" + rand.String(8)}
	if row != "" {
		meta.Annotations = map[string]string{ResourceAnnotation: row}
	}
	spec := CommandSpec{Args: append([]string{self, "tilt"}, args...), Dir: dir, Env: []string{tilt.SessionVariable + "=" + a.Session.Encode()}}
	return meta.Name, Put(ctx, a, Commands, meta, spec)
}

// Trigger runs Tilt's own command, which knows how each version of Tilt wants to be asked.
func (a *Client) Trigger(ctx context.Context, row string) error {
	args := []string{"trigger", "--port", a.Session.Port}
	if a.Session.Host != "" {
		args = append(args, "--host", a.Session.Host)
	}
	if output, err := exec.CommandContext(ctx, a.Session.Executable, append(args, "--", row)...).CombinedOutput(); err != nil {
		return fmt.Errorf("triggering the row: %w: %s", err, output)
	}
	return nil
}
