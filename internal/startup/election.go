package startup

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// renewDeadline is controller-runtime's.
const renewDeadline = 10 * time.Second

// Election is a Lease that knows whether somebody else holds it.
type Election struct {
	resourcelock.Interface
	log     logr.Logger
	standby atomic.Bool
}

// NewElection makes no request yet.
func NewElection(config *rest.Config, log logr.Logger, namespace, name string) (*Election, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("--leader-elect: %w", err)
	}
	identity := resourcelock.ResourceLockConfig{Identity: host + "_" + rand.String(8)}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, name, identity, config, renewDeadline)
	return &Election{Interface: lock, log: log}, err
}

// Get is how a process learns who leads.
func (e *Election) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := e.Interface.Get(ctx)
	standby := err == nil && record.HolderIdentity != "" && record.HolderIdentity != e.Identity()
	if !e.standby.Swap(standby) && standby {
		e.log.Info("Standing by", "leader", record.HolderIdentity)
	}
	return record, raw, err
}

// Update is how the Lease is taken over, after which readiness is the controllers' own.
func (e *Election) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := e.Interface.Update(ctx, record)
	if err == nil {
		e.standby.Store(false)
	}
	return err
}

// StandingBy counts as ready, or a rollout would wait for ever on a pod that waits for its predecessor.
func (e *Election) StandingBy() bool { return e != nil && e.standby.Load() }
