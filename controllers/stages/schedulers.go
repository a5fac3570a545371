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
	"github.com/crdlink/crdlink/internal/kube/kinds"
)

// runSchedulers keeps one scheduler running for each served kind that has Stages. It syncs again whenever a
// Stage or a CRD changes.
func (c *controller) runSchedulers(ctx context.Context) {
	for {
		var retry <-chan time.Time
		if err := c.syncSchedulers(ctx); err != nil && ctx.Err() == nil {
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

func (c *controller) syncSchedulers(ctx context.Context) error {
	rulesListed, rulesErr := c.syncRules(ctx)
	problems := []error{c.cluster.follow(ctx, c), rulesErr}
	complete := problems[0] == nil && c.cluster.isListed() && rulesListed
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
			problems = append(problems, c.ensureScheduler(ctx, stage))
			wanted[c.kindOf(stage)] = true
		}
	}
	for kind, s := range c.schedulers {
		if !wanted[kind] {
			s.stop()
			delete(c.schedulers, kind)
		}
	}
	c.distributeStages(stages)
	select {
	case <-c.stagesLoaded:
	default:
		if complete {
			close(c.stagesLoaded)
		}
	}

	// Only now, so that whoever sees a Stage Ready can count on it.
	for _, entry := range loaded {
		served := false
		if entry.stage != nil {
			s, resolved := c.schedulers[c.kindOf(entry.stage)]
			if !resolved {
				continue
			}
			served = s != nil
			entry.forbidden = served && s.forbidden.Load()
		}
		problems = append(problems, c.cluster.publish(ctx, c.client, entry, served))
	}
	return errors.Join(problems...)
}

// kindOf returns the key of a Stage's scheduler.
func (c *controller) kindOf(stage *language.Stage) schema.GroupVersionKind {
	return cmp.Or(c.aliases[stage.Kind], stage.Kind)
}

// ensureScheduler starts, replaces or stops the scheduler of a Stage's kind, to suit what the cluster serves.
func (c *controller) ensureScheduler(ctx context.Context, stage *language.Stage) error {
	kind := stage.Kind
	resource, err := objects.Resolve(ctx, c.catalog, kind)
	if err != nil && !kinds.Absent(err) {
		return err
	}
	served := err == nil
	if served {
		kind.Kind = strings.ToLower(resource.Kind)
		c.aliases[stage.Kind] = kind
	}
	current, seen := c.schedulers[kind]
	running := current != nil && current.resource == resource
	stillWaiting := seen && current == nil && !served
	if running || stillWaiting {
		return nil
	}
	current.stop()
	c.schedulers[kind] = nil
	if !served {
		c.log.Info("Stages are waiting for a kind that the cluster does not serve", "apiVersion", kind.GroupVersion().String(), "kind", kind.Kind)
		// A Stage object says so in its status.
		if slices.Contains(c.fixed, stage) {
			c.warn(stage.Name, awaiting(kind))
		}
		return nil
	}
	c.log.Info("Scheduling the Stages of a kind", "apiVersion", kind.GroupVersion().String(), "kind", resource.Kind)
	c.schedulers[kind] = newScheduler(c, resource, anyObject{})
	c.schedulers[kind].start(ctx)
	return nil
}

func awaiting(kind schema.GroupVersionKind) string {
	return fmt.Sprintf("not in force until the cluster has %s in %s; kubectl api-resources lists the kinds that it has", kind.Kind, kind.GroupVersion())
}

func (c *controller) distributeStages(stages []*language.Stage) {
	for kind, s := range c.schedulers {
		if s != nil {
			ofKind := slices.DeleteFunc(slices.Clone(stages), func(stage *language.Stage) bool { return c.kindOf(stage) != kind })
			s.setStages(ofKind)
		}
	}
}
