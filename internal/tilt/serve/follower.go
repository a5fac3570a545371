package serve

import (
	"context"
	"errors"
	"time"

	"github.com/crdlink/crdlink/internal/tilt/api"
)

const followerTimeout = 10 * time.Second

// departure is a client's wait for its follower.
type departure struct {
	cause    string
	followed chan struct{}
}

// turnRed has the row's client exit with cause, since a probe can only make a row pending. It returns once a follower has the row.
func (r *run) turnRed(ctx context.Context, cause string) error {
	leaving := &departure{cause, make(chan struct{})}
	r.output.Lock()
	client := r.client
	r.leaving = leaving
	r.output.Unlock()
	defer r.takeDeparture()

	name, err := r.tilt.StartCommand(ctx, client.Row, "follow", "--", client.Row, client.Hash)
	if err != nil {
		return err
	}
	// Tilt keeps a command that has ended.
	context.AfterFunc(ctx, func() { _ = r.tilt.Remove(context.WithoutCancel(ctx), api.Commands, name) })
	select {
	case <-leaving.followed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(followerTimeout):
		return errors.New("the command that follows a red row has not started")
	}
}

func (r *run) takeDeparture() *departure {
	r.output.Lock()
	defer r.output.Unlock()
	leaving := r.leaving
	r.leaving = nil
	return leaving
}

// handOver reports whether the run was waiting for a follower.
func (r *run) handOver(follower *connection) bool {
	leaving := r.takeDeparture()
	if leaving == nil {
		return false
	}
	r.output.Lock()
	client := r.client
	r.client = follower
	r.output.Unlock()
	r.saveRecord(r.continuation().progress)
	client.exit(leaving.cause)
	close(leaving.followed)
	return true
}
