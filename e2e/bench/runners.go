package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/fakegithub/simulator"
	"github.com/crdlink/crdlink/internal/sandbox"
)

const (
	syncPeriod = 3 * time.Second
	syncs      = 10
	pageSize   = 100
	fakeToken  = "bench"
)

// poolManifest has an autoscaler that polls the listing too, and whose bounds set the pool's size.
const poolManifest = `
apiVersion: actions.summerwind.dev/v1alpha1
kind: %[1]s
metadata: {name: pool}
spec: %[2]s
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: HorizontalRunnerAutoscaler
metadata: {name: pool}
spec: {scaleTargetRef: {kind: %[1]s, name: pool}, minReplicas: %[3]d, maxReplicas: %[3]d, metrics: [{type: PercentageRunnersBusy}]}
`

var poolSpecs = map[string]string{
	"RunnerDeployment": "{template: {spec: {repository: acme/app}}}",
	"RunnerSet":        "{repository: acme/app, template: {}}",
}

type runnersTrial struct {
	cluster *auditedCluster
	hub     *fakegithub.Server
	kind    string
}

// benchRunners grows a pool of each kind, and at each size counts what the controllers ask of a fake GitHub while nothing changes.
// These are counts rather than times, so there is one round.
func benchRunners(ctx context.Context, s settings) (targets []target, err error) {
	for _, kind := range slices.Sorted(maps.Keys(poolSpecs)) {
		fmt.Println(kind)
		ofKind, err := benchPool(ctx, s, kind)
		if err != nil {
			return nil, err
		}
		targets = append(targets, ofKind...)
	}
	return targets, nil
}

func benchPool(ctx context.Context, s settings, kind string) (targets []target, err error) {
	t := runnersTrial{kind: kind}
	t.cluster, err = startCluster(ctx, s, sandbox.Options{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.cluster.stop()) }()
	t.hub, err = fakegithub.Start(fakegithub.Options{Token: fakeToken})
	if err != nil {
		return nil, err
	}
	defer t.hub.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if err := t.cluster.installCRDs(ctx); err != nil {
		return nil, err
	}
	controller, err := startProcess(ctx, t.cluster.scratch, filepath.Join(s.bin, "crdlink-controllers"), "--controllers=runners",
		"--kubeconfig="+t.cluster.Kubeconfig, "--github-enterprise-url="+t.hub.WebURL(), "--github-token="+fakeToken, "--sync-period="+syncPeriod.String())
	if err != nil {
		return nil, err
	}
	defer controller.stop()
	defer context.AfterFunc(controller.life, func() { cancel(context.Cause(controller.life)) })()
	go func() { cancel(simulator.Run(ctx, t.hub, t.cluster.Config)) }()

	fmt.Printf("%7s | %8s %8s %5s | %5s %8s %8s %5s\n", "runners", "to Ready", "requests", "quota", "syncs", "requests", "listings", "quota")
	for _, size := range []int{10, 100, 1000} {
		began := time.Now()
		if err := t.grow(ctx, size); err != nil {
			return nil, errors.Join(context.Cause(ctx), err)
		}
		toReady := time.Since(began)
		growing := t.hub.Usage()
		steady, err := t.observe(ctx)
		if err != nil {
			return nil, err
		}
		fmt.Printf("%7d | %7.1fs %8d %5d | %5d %8d %8d %5d\n", size, toReady.Seconds(), growing.Total(), growing.Quota,
			syncs, steady.Total(), steady.Requests[fakegithub.ListRunners], steady.Quota)
		pages := (size + pageSize - 1) / pageSize
		targets = append(targets, target{
			fmt.Sprintf("%s of %d: GitHub requests a sync are at most %d", kind, size, pages),
			fmt.Sprintf("%.1f (%d in %d syncs)", float64(steady.Total())/syncs, steady.Total(), syncs),
			// A controller that has stopped polling would be cheap too.
			steady.Total() <= pages*syncs && steady.Requests[fakegithub.ListRunners] >= pages*syncs/2,
		}, target{
			fmt.Sprintf("%s of %d: no quota used while nothing changes", kind, size),
			fmt.Sprintf("%d (%d answers were 304)", steady.Quota, steady.NotModified),
			steady.Quota == 0,
		})
	}
	return targets, nil
}

// grow returns once size runners are online, and the controllers know it.
func (t runnersTrial) grow(ctx context.Context, size int) error {
	t.hub.ResetUsage()
	if err := t.cluster.kubectl(ctx, fmt.Sprintf(poolManifest, t.kind, poolSpecs[t.kind], size), "apply", "--server-side", "-f", "-"); err != nil {
		return err
	}
	return errors.Join(
		t.cluster.kubectl(ctx, "", "wait", "--timeout=10m", fmt.Sprint("--for=jsonpath={.status.readyReplicas}=", size), t.kind+"/pool"),
		t.cluster.kubectl(ctx, "", "wait", "--for=condition=Ready", "horizontalrunnerautoscaler/pool"),
	)
}

// observe counts the requests of a number of sync periods. It begins between two listings, so that none counts in part.
func (t runnersTrial) observe(ctx context.Context) (fakegithub.Usage, error) {
	pause := func(d time.Duration) {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	const quiet = syncPeriod / 4
	for range 4 * syncs {
		t.hub.ResetUsage()
		pause(quiet)
		if t.hub.Usage().Total() == 0 {
			break
		}
	}
	pause(syncs*syncPeriod - quiet)
	return t.hub.Usage(), context.Cause(ctx)
}
