package serve

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/images"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

// build is the latest build of an image.
type build struct {
	ref     string
	started int64
}

// runWithImages runs the row anew whenever Tilt has built one of its images.
func (r *run) runWithImages(ctx context.Context, options row.Options) error {
	changed := cluster.NewSignal()
	builder := load.ImagesRow(r.declaration.Row)
	applied := api.Watch[api.KubernetesApply](ctx, r.tilt, cluster.Query{Resource: api.Applies}, changed.Notify)
	built := api.Watch[api.ImageMap](ctx, r.tilt, cluster.Query{Resource: api.ImageMaps}, changed.Notify)

	var current map[string]build
	stop := func() {}
	defer func() { stop() }()
	for changed.Wait(ctx) {
		builds := latestBuilds(builder, applied, built)
		if _, err := built.Items(); builds == nil && current == nil && err == nil {
			r.publish(row.StateOf(row.Item{Subject: "images", Verdict: readiness.Waiting, Message: builder + " has yet to build them"}))
		}
		if builds == nil || maps.Equal(builds, current) {
			continue
		}
		spec, err := r.specWith(builds)
		if err != nil {
			return fmt.Errorf("cannot use its images: %w", err)
		}
		if !maps.Equal(builds, r.builds) {
			options.Resume = nil
		}
		next, err := row.New(r.cluster, spec, options)
		if err != nil {
			return fmt.Errorf("cannot use its images: %w", err)
		}
		stop()
		report := r.reporter(ctx, current, builds)
		r.publish(row.Starting())
		r.setRunning(builds)
		for _, selector := range slices.Sorted(maps.Keys(builds)) {
			if builds[selector].ref != current[selector].ref {
				r.log("Using image " + builds[selector].ref)
			}
		}
		stop = next.Start(ctx, report)
		current = builds
		options.Resume = nil
		options.Refresh = false
		options.Recreate = false
	}
	return nil
}

func (r *run) setRunning(builds map[string]build) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = builds
}

// latestBuilds maps each image's selector to its build. It is nil until all have been built.
func latestBuilds(builder string, applied *cluster.Cache[api.KubernetesApply], built *cluster.Cache[api.ImageMap]) map[string]build {
	all, _ := applied.Items()
	i := slices.IndexFunc(all, func(one api.KubernetesApply) bool { return one.Resource() == builder })
	if i < 0 {
		return nil
	}
	builds := map[string]build{}
	for _, name := range all[i].Spec.ImageMaps {
		image := built.Get("", name).Item
		if image.Status.ImageFromCluster == "" {
			return nil
		}
		builds[image.Spec.Selector] = build{image.Status.ImageFromCluster, image.Status.BuildStartTime.UnixMicro()}
	}
	return builds
}

// specWith puts the builds in the row's objects.
func (r *run) specWith(builds map[string]build) (row.Spec, error) {
	spec, err := r.declaration.FullSpec()
	if err != nil {
		return spec, err
	}
	for selector, latest := range builds {
		rule, err := images.NewRule(selector, latest.ref)
		if err != nil {
			return spec, err
		}
		for _, obj := range spec.Objects {
			rule.Replace(obj.Object)
		}
	}
	return spec, nil
}

var namedByContent = regexp.MustCompile(`(:|-)tilt-[0-9a-f]{16}$|@sha256:`)

// restartOutdated replaces the pods that predate a build which kept its tag, and so changed no object. It reports whether there were any.
func (r *run) restartOutdated(ctx context.Context, latest build, linked []pods.Pod, before map[types.UID]pods.Pod) (restarted bool) {
	if namedByContent.MatchString(latest.ref) {
		return false
	}
	for _, pod := range linked {
		since, runs := pod.Images[latest.ref]
		// A pod's time is known only to the second.
		_, ranBefore := before[pod.UID].Images[latest.ref]
		if outdated := ranBefore || since.Before(time.UnixMicro(latest.started).Truncate(time.Second)); !runs || !outdated || !pod.Active() {
			continue
		}
		if !pod.Controlled {
			r.log(fmt.Sprintf("warning: %s was rebuilt under the same tag, and no controller would bring %s back; let Tilt choose the tag", latest.ref, pod.Ref()))
			continue
		}
		r.log(fmt.Sprintf("Restarting %s, since %s was rebuilt under the same tag", pod.Ref(), latest.ref))
		err := r.cluster.Delete(ctx, cluster.Pods, pod.Namespace, pod.Name, &metav1.Preconditions{UID: &pod.UID})
		restarted = restarted || err == nil
		if err != nil && !apierrors.IsNotFound(err) {
			r.log("warning: " + err.Error())
		}
	}
	return restarted
}

// reporter returns what publishes the states of the row that runs builds, once it has dealt with the pods of the builds before.
func (r *run) reporter(ctx context.Context, before, builds map[string]build) func(row.State) {
	running := map[types.UID]pods.Pod{}
	for _, pod := range r.latest().Pods {
		running[pod.UID] = pod
	}
	checked := false
	announce := false
	for selector, earlier := range before {
		// A reference that is named by its content tells a build which has changed nothing.
		latest := builds[selector]
		announce = announce || latest.ref != earlier.ref || latest != earlier && !namedByContent.MatchString(latest.ref)
	}
	return func(state row.State) {
		if !checked && state.Settled() && state.Applied {
			checked = true
			linked := state.Pods
			for selector, latest := range builds {
				if latest != before[selector] && r.restartOutdated(ctx, latest, linked, running) {
					state = row.Starting() // the deletions are about to bring a truer one
				}
			}
		}
		r.publish(state)
		if announce && state.Verdict() == readiness.Ready {
			announce = false
			r.rebuilt()
		}
	}
}
