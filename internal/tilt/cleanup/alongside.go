package cleanup

import (
	"context"
	"slices"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// Served returns what the rows declare that have run in this Tilt, and have not been handed over since.
type Served func() []inventory.Inventory

// leavingAlongside returns the stored inventories of the other rows that are being cleaned up, or are about to be.
// Each has a command of its own, and none may take its operator away from another's custom resources.
func leavingAlongside(ctx context.Context, a *api.Client, client *cluster.Client, leaver inventory.Inventory, served Served) ([]inventory.Inventory, error) {
	others, err := leavers(ctx, a, served)
	if err != nil {
		return nil, err
	}
	var alongside []inventory.Inventory
	for _, other := range others {
		if other.Owner == leaver.Owner {
			continue
		}
		stored, err := inventory.List(ctx, client, other.Namespaces(), &other.Owner)
		if err != nil {
			return nil, err
		}
		alongside = append(alongside, slices.DeleteFunc(stored, func(record inventory.Inventory) bool { return !other.Continues(record) })...)
	}
	return alongside, nil
}

// leavers reads the served rows before the commands, so that a row which is handed over meanwhile is in one of the two.
func leavers(ctx context.Context, a *api.Client, served Served) ([]inventory.Inventory, error) {
	var found []inventory.Inventory
	for _, row := range served() {
		leaving, err := isLeaving(ctx, a, row)
		if err != nil {
			return nil, err
		}
		if leaving {
			found = append(found, row)
		}
	}
	commands, err := api.List[api.Command](ctx, a, cluster.Query{Resource: api.Commands, Labels: api.RoleLabel + "=" + cleanupRole})
	if err != nil {
		return nil, err
	}
	for _, command := range commands {
		row, err := leaverOf(command)
		known := slices.ContainsFunc(found, func(other inventory.Inventory) bool { return other.Owner == row.Owner })
		if err == nil && command.Status.Terminated == nil && !known {
			found = append(found, row)
		}
	}
	return found, nil
}
