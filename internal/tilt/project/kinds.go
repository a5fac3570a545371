package project

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/linkkind"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

var allKinds = cluster.Query{Resource: api.ConfigMaps, Labels: api.RoleLabel + "=" + load.RoleKind}

// Kinds follows the declarations of link_kind.
type Kinds struct {
	cache *cluster.Cache[api.ConfigMap]
}

// WatchKinds calls changed after each change, until ctx ends.
func WatchKinds(ctx context.Context, a *api.Client, changed func()) Kinds {
	return Kinds{api.Watch[api.ConfigMap](ctx, a, allKinds, changed)}
}

// Declared waits for the first list.
func (k Kinds) Declared(ctx context.Context) (linkkind.Set, error) {
	if err := k.cache.Reach(ctx, ""); err != nil {
		return nil, fmt.Errorf("reading link_kind's declarations from Tilt: %w", err)
	}
	stored, _ := k.cache.Items()
	slices.SortFunc(stored, func(a, b api.ConfigMap) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })
	declared := make(linkkind.Set, len(stored))
	for i, one := range stored {
		if err := json.Unmarshal([]byte(one.Data["declaration"]), &declared[i]); err != nil {
			return nil, fmt.Errorf("decoding Tilt's ConfigMap %s: %w", one.Metadata.Name, err)
		}
	}
	return declared, nil
}
