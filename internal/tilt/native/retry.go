package native

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// Tilt keeps only the text of an apply's error.
var (
	missingKind  = regexp.MustCompile(`no matches for kind "([A-Za-z][\w-]*)" in version "([\w./-]+)"`)
	passingError = regexp.MustCompile(`failed calling webhook|conversion webhook for|could not find the requested resource|namespaces "[^"]*" not found|is being terminated|definition is terminating`)
)

// retrier has Tilt apply a resource again once what it failed for has arrived.
type retrier struct {
	tilt    *api.Client
	row     string
	catalog *kinds.Catalog
	log     func(string)
	changed func()

	retries map[string]retry
}

type retry struct {
	// after is the time of the last failure that was retried.
	after time.Time
	count int
}

// consider returns the item for a failed apply, and retries it when that is due.
func (r *retrier) consider(ctx context.Context, native api.KubernetesApply) row.Item {
	name, failure := native.Resource(), strings.Join(strings.Fields(native.Status.Error), " ")
	item := row.Item{Subject: name, Verdict: readiness.Waiting, Message: "its apply failed; see its log"}
	missing := missingKind.FindAllStringSubmatch(failure, -1)
	if missing == nil && !passingError.MatchString(failure) {
		return item
	}
	for _, match := range missing {
		kind := kinds.Of(schema.FromAPIVersionAndKind(match[2], match[1]))
		if found, err := r.catalog.Resolve(ctx, kind); err != nil || found.Terminating {
			item.Message = fmt.Sprintf("kind %s is not served yet", kind)
			if errors.As(err, new(*kinds.UnservedError)) {
				item.Verdict = readiness.Failed
				item.Message = fmt.Sprintf("kind %s: %v", kind, err)
			}
			return item
		}
	}

	item.Message = "its apply failed for a reason that may pass, and is tried again"
	failedAt, last := native.Status.LastApplyTime.Time, r.retries[name]
	if last.after.Equal(failedAt) {
		return item
	}
	if wait := time.Until(failedAt.Add(cluster.Backoff(last.count, 250*time.Millisecond, 10*time.Second))); wait > 0 {
		time.AfterFunc(wait, r.changed)
		return item
	}
	if err := r.reapply(ctx, name); err != nil {
		item.Message = "cannot have Tilt apply it again: " + err.Error()
		time.AfterFunc(time.Second, r.changed)
		return item
	}
	if r.retries == nil {
		r.retries = map[string]retry{}
	}
	r.retries[name] = retry{failedAt, last.count + 1}
	return item
}

// reapply changes a file that Tilt takes for one of the resource's own. A trigger would delete the resource's objects first, claims too.
func (r *retrier) reapply(ctx context.Context, resource string) error {
	path, err := r.tilt.Session.RuntimePath(resource, ".retry")
	if err != nil {
		return err
	}
	meta := api.MetaFor("crdlink-"+tilt.ShortHash(r.row, resource), r.row, resource)
	meta.Annotations["tilt.dev/target-id"] = "k8s:" + resource
	if err := api.Put(ctx, r.tilt, api.FileWatches, meta, api.FileWatchSpec{WatchedPaths: []string{path}}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := api.Await(ctx, r.tilt, api.FileWatches, meta.Name, func(seen api.FileWatch, _ bool) bool { return seen.Status.MonitorStartTime != nil }); err != nil {
		return fmt.Errorf("waiting for Tilt to watch %s: %w", path, err)
	}
	r.log("Having Tilt apply " + resource + " again")
	return os.WriteFile(path, []byte(time.Now().String()), 0o600)
}
