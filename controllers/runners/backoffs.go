package runners

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
)

// backoffs are kept in memory only: a restart allows one early replacement.
type backoffs struct{ byKey sync.Map }

func (b *backoffs) of(key client.ObjectKey) plan.Backoff {
	stored, _ := b.byKey.Load(key)
	backoff, _ := stored.(plan.Backoff)
	return backoff
}

func (b *backoffs) extend(key client.ObjectKey, now time.Time) {
	b.byKey.Store(key, b.of(key).After(now))
}

func (b *backoffs) forget(key client.ObjectKey) { b.byKey.Delete(key) }
