// Package simulator plays the runners of simulated pods against a fake GitHub, since those pods run no program.
//
//	go simulator.Run(ctx, hub, sandbox.Config)
//
// A pod is played if it has the label actions-runner, its container named runner is simulated, and that container's
// GITHUB_URL is hub.WebURL(). So tests with a fake each can share a cluster. To hold a pod back from registering, give it
// crdlink.dev/simulate-start-delay. A pod whose runner is unregistered stays as it is.
package simulator

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
)

const retryPause = time.Second

type simulator struct {
	hub  *fakegithub.Server
	api  corev1client.CoreV1Interface
	pods cache.Store
	// exits holds the processes that are to end, by host.
	exits map[string]exit
}

type exit struct {
	code      int
	requested bool
}

// Run registers runners, hands them the hub's queued jobs and ends their containers, until ctx ends. A hub takes one at a time.
func Run(ctx context.Context, hub *fakegithub.Server, config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.QPS = -1
	api, err := corev1client.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	podsChanged := make(chan struct{}, 1)
	notify := func(any) {
		select {
		case podsChanged <- struct{}{}:
		default:
		}
	}
	pods, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(api.RESTClient(), "pods", metav1.NamespaceAll,
			func(o *metav1.ListOptions) { o.LabelSelector = podLabel }),
		ObjectType: &corev1.Pod{},
		Handler:    cache.ResourceEventHandlerFuncs{AddFunc: notify, UpdateFunc: func(_, pod any) { notify(pod) }, DeleteFunc: notify},
	})
	go informer.RunWithContext(ctx)
	// Before the first listing, every pod would seem to be gone.
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return nil
	}
	hub.Logf("simulating the runners of pods whose GITHUB_URL is %s", hub.WebURL())

	s := &simulator{hub: hub, api: api, pods: pods, exits: map[string]exit{}}
	for {
		var retry <-chan time.Time
		if err := s.pass(ctx); err != nil && ctx.Err() == nil {
			hub.Logf("warning: %v; trying again", err)
			retry = time.After(retryPause)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-podsChanged:
		case <-hub.Changes():
		case <-retry:
		}
	}
}

// pass brings the hub in line with the pods, and then the pods in line with the hub.
func (s *simulator) pass(ctx context.Context) error {
	running := s.running()
	hosts := s.hub.Hosts()
	for host := range hosts {
		if running[host] == nil {
			s.hub.Disconnect(host)
		}
	}
	maps.DeleteFunc(s.exits, func(host string, _ exit) bool { return running[host] == nil })
	for host, p := range running {
		state, connected := hosts[host]
		switch _, exiting := s.exits[host]; {
		case exiting:
		case state.Done:
			s.exits[host] = exit{code: 0}
		case !connected && p.started:
			if err := s.hub.Connect(host, p.env["RUNNER_TOKEN"], p.runner()); err != nil {
				s.hub.Logf("pod %s/%s cannot register: %v", p.pod.Namespace, p.pod.Name, err)
				s.exits[host] = exit{code: 1}
			}
		}
	}
	s.hub.Dispatch()
	return s.requestExits(ctx, running)
}

// running returns the processes that are ours to play, by host.
func (s *simulator) running() map[string]*process {
	running := map[string]*process{}
	for _, item := range s.pods.List() {
		if p := processOf(item.(*corev1.Pod)); p != nil && s.hub.Serves(p.env["GITHUB_URL"]) {
			running[string(p.pod.UID)] = p
		}
	}
	return running
}

func (s *simulator) requestExits(ctx context.Context, running map[string]*process) (failure error) {
	for host, e := range s.exits {
		if e.requested {
			continue
		}
		pod := running[host].pod
		_, err := s.api.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, exitPatch(pod, e.code), metav1.PatchOptions{})
		// The API server calls the patch invalid when another pod has taken the name.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsInvalid(err) {
			failure = fmt.Errorf("ending the runner of pod %s/%s: %w", pod.Namespace, pod.Name, err)
			continue
		}
		s.exits[host] = exit{code: e.code, requested: true}
	}
	return failure
}
