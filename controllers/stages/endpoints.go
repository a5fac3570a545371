package stages

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/controllers/stages/internal/kubelet"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// serveEndpoints returns once ctx ends, or one of them fails.
func (c *controller) serveEndpoints(ctx context.Context, options Options) error {
	server := kubelet.Server{History: &c.simulation.history, Meter: c.simulation.meter, Pod: c.readPod, Process: options.HostProcess}
	// Requests queue until the rules that were there at the start are in force.
	select {
	case <-c.stagesLoaded:
	case <-ctx.Done():
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	serve := func(what string, endpoint *KubeletEndpoint, handler http.Handler) {
		if endpoint == nil {
			return
		}
		group.Go(func() error {
			if err := kubelet.Serve(ctx, handler, endpoint.Listener, endpoint.Certificate, endpoint.ClientCAs); err != nil {
				return fmt.Errorf("serving %s: %w", what, err)
			}
			return nil
		})
	}
	serve("the kubelet endpoint", options.Kubelet, server.Routes())
	serve("metrics.k8s.io", options.MetricsAPI, c.simulation.meter.API())
	return group.Wait()
}

func (c *controller) readPod(ctx context.Context, namespace, name string) (*objects.Object, error) {
	response, err := c.client.Get(ctx, objects.Target{Resource: objects.Pods, Namespace: namespace, Name: name})
	if err != nil {
		return nil, err
	}
	return objects.Decode(response)
}

// syncRules puts those from files before the cluster's objects, and then says so on each of these.
func (c *controller) syncRules(ctx context.Context) (allListed bool, _ error) {
	allListed = true
	var problems []error
	set := slices.Clone(c.simulation.options.Stages.rules)
	snapshots := make([][]*clusterObject, len(c.clusterRules))
	for i, kind := range c.clusterRules {
		err := kind.follow(ctx, c)
		problems = append(problems, err)
		allListed = allListed && err == nil && kind.isListed()
		snapshots[i] = kind.snapshot()
		for _, entry := range snapshots[i] {
			entry.shadowed = entry.rule != nil && set.Shadows(entry.rule)
			if entry.rule != nil && !entry.shadowed {
				set = append(set, entry.rule)
			}
		}
	}
	if meter := c.simulation.meter; !slices.Equal(set, meter.Rules()) {
		meter.SetRules(set)
	}
	for i, kind := range c.clusterRules {
		for _, entry := range snapshots[i] {
			problems = append(problems, kind.publish(ctx, c.client, entry, true))
		}
	}
	return allListed, errors.Join(problems...)
}

func (c *controller) reportUsageFailure(pod *objects.Object, cause error) {
	message := abridge(cause.Error())
	c.log.Error(errors.New(message), "A usage could not be worked out", "object", describe(pod))
	c.events.Event(reference(pod), corev1.EventTypeWarning, "UsageFailed", message)
}
