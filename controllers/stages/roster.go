package stages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// keepRoster keeps one player running for each served kind that has Stages. It passes again whenever a Stage or a
// CRD changes.
func (c *controller) keepRoster(ctx context.Context) {
	for {
		var retry <-chan time.Time
		if err := c.updateRoster(ctx); err != nil && ctx.Err() == nil {
			c.log.Error(err, "Could not bring every Stage into force; trying again")
			retry = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
			return
		case <-c.changed:
		case <-retry:
		}
	}
}

func (c *controller) updateRoster(ctx context.Context) error {
	problems := []error{c.cluster.follow(ctx, c)}
	complete := problems[0] == nil && (c.cluster.watch == nil || c.cluster.watch.listed.Load())
	loaded := c.cluster.snapshot()
	stages := slices.Clone(c.fixed)
	for _, entry := range loaded {
		if entry.stage != nil {
			stages = append(stages, entry.stage)
		}
	}

	wanted := map[schema.GroupVersionKind]bool{language.Pod: true, language.Node: true}
	c.aliases = map[schema.GroupVersionKind]schema.GroupVersionKind{}
	for _, stage := range stages {
		if !wanted[c.kindOf(stage)] {
			problems = append(problems, c.recruit(ctx, stage))
			wanted[c.kindOf(stage)] = true
		}
	}
	for kind, player := range c.players {
		if !wanted[kind] {
			player.stop()
			delete(c.players, kind)
		}
	}
	c.assign(stages)
	select {
	case <-c.briefed:
	default:
		if complete {
			close(c.briefed)
		}
	}

	// Only now, so that whoever sees a Stage Ready can count on it.
	for _, entry := range loaded {
		served := false
		if entry.stage != nil {
			player, resolved := c.players[c.kindOf(entry.stage)]
			if !resolved {
				continue
			}
			served = player != nil
		}
		problems = append(problems, c.cluster.publish(ctx, c.client, entry, served))
	}
	return errors.Join(problems...)
}

// kindOf returns the key of a Stage's player.
func (c *controller) kindOf(stage *language.Stage) schema.GroupVersionKind {
	return cmp.Or(c.aliases[stage.Kind], stage.Kind)
}

// recruit starts, replaces or stops the player of a Stage's kind, to suit what the cluster serves.
func (c *controller) recruit(ctx context.Context, stage *language.Stage) error {
	kind := stage.Kind
	resource, err := c.catalog.Resolve(ctx, kind)
	if err != nil && !errors.Is(err, objects.ErrNotServed) {
		return err
	}
	served := err == nil
	if served {
		kind.Kind = strings.ToLower(resource.Kind)
		c.aliases[stage.Kind] = kind
	}
	current, seen := c.players[kind]
	if current != nil && current.resource == resource || seen && current == nil && !served {
		return nil
	}
	current.stop()
	c.players[kind] = nil
	if !served {
		c.log.Info("Stages are waiting for a kind that the cluster does not serve", "apiVersion", kind.GroupVersion().String(), "kind", kind.Kind)
		// A Stage object says so in its status.
		if slices.Contains(c.fixed, stage) {
			c.warn(stage.Name, awaiting(kind))
		}
		return nil
	}
	c.log.Info("Playing a kind", "apiVersion", kind.GroupVersion().String(), "kind", resource.Kind)
	c.players[kind] = newPlayer(c, resource, anyObject{})
	c.players[kind].start(ctx)
	return nil
}

func awaiting(kind schema.GroupVersionKind) string {
	return fmt.Sprintf("not in force until the cluster has %s in %s; kubectl api-resources lists the kinds that it has", kind.Kind, kind.GroupVersion())
}

func (c *controller) assign(stages []*language.Stage) {
	for kind, player := range c.players {
		if player != nil {
			player.setStages(slices.DeleteFunc(slices.Clone(stages), func(stage *language.Stage) bool { return c.kindOf(stage) != kind }))
		}
	}
}
