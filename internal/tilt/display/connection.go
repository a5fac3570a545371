package display

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// clusterName is our own connection. Tilt makes "default" only for a Tiltfile with native
// resources, and one made here under that name would hang a later reload.
const clusterName = "crdlink"

// Connection is that of Tilt to the cluster, which all rows share. It spares Tilt the requests that each would repeat.
type Connection struct {
	tilt *api.Client

	// connecting is held by the row that waits for Tilt to connect.
	connecting chan struct{}
	// logsSince is set once it has.
	logsSince atomic.Pointer[metav1.Time]
	// discovered is set once a discovery has run, which shows that Tilt's controller knows of the connection.
	discovered atomic.Bool

	mu sync.Mutex
	// written holds the IDs of the rows that may have a discovery or a port-forward. It is complete once listed is set.
	written sets.Set[string]
	listed  bool
}

// NewConnection makes no request.
func NewConnection(a *api.Client) *Connection {
	return &Connection{tilt: a, connecting: make(chan struct{}, 1), written: sets.New[string]()}
}

// Connect returns once Tilt has reached the cluster. A discovery made before that stays dead.
func (c *Connection) Connect(ctx context.Context) error {
	select {
	case c.connecting <- struct{}{}:
		defer func() { <-c.connecting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.logsSince.Load() != nil {
		return nil
	}
	var running api.Session
	if err := c.tilt.Get(ctx, api.Sessions, "", "Tiltfile", &running); err != nil {
		return err
	}
	if err := c.connect(ctx); err != nil {
		return err
	}
	c.logsSince.Store(&metav1.Time{Time: running.Status.StartTime.Add(-logLookBack)})
	return nil
}

func (c *Connection) connect(ctx context.Context) error {
	wanted := api.Object[api.ClusterSpec]{TypeMeta: api.TypeOf(api.Clusters), Metadata: metav1.ObjectMeta{Name: clusterName}}
	wanted.Spec.Connection.Kubernetes.Context = c.tilt.Session.Context
	wanted.Spec.Connection.Kubernetes.Namespace = c.tilt.Session.Namespace
	if err := c.tilt.Create(ctx, api.Clusters, "", wanted); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	var last api.Cluster
	err := api.Await(ctx, c.tilt, api.Clusters, clusterName, func(seen api.Cluster, _ bool) bool {
		last = seen
		return seen.Status.ConnectedAt != nil || seen.Status.Error != ""
	})
	if err != nil || last.Status.ConnectedAt != nil {
		return err
	}
	// Tilt does not try again by itself.
	return errors.Join(errors.New(last.Status.Error), c.tilt.Remove(ctx, api.Clusters, clusterName))
}

func (c *Connection) markWritten(row string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.written.Insert(api.RowID(row))
}

// mayHaveWritten is false only if a row has nothing in Tilt, from this helper or an earlier one.
func (c *Connection) mayHaveWritten(ctx context.Context, row string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.listed {
		c.listed = c.listRows(ctx, api.Discoveries) && c.listRows(ctx, api.PortForwards)
	}
	return !c.listed || c.written.Has(api.RowID(row))
}

func (c *Connection) listRows(ctx context.Context, resource cluster.Resource) (complete bool) {
	existing, err := api.List[api.Object[struct{}]](ctx, c.tilt, cluster.Query{Resource: resource, Labels: api.RowLabel})
	for _, one := range existing {
		c.written.Insert(one.Metadata.Labels[api.RowLabel])
	}
	return err == nil
}
