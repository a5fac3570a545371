package tilt

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/cluster"
	"github.com/crdlink/crdlink/internal/images"
	"github.com/crdlink/crdlink/internal/manifest"
	"github.com/crdlink/crdlink/internal/pods"
	"github.com/crdlink/crdlink/internal/readiness"
	"github.com/crdlink/crdlink/internal/row"
)

// build is the latest build of an image.
type build struct {
	ref     string
	started int64
}

// runWithImages runs the row anew whenever Tilt has built one of its images.
func (h *helper) runWithImages(ctx context.Context, options row.Options) error {
	changed := cluster.NewSignal()
	builder := imagesRow(h.Row)
	applied := watch[kubernetesApply](ctx, h.tilt, cluster.Query{Resource: applies}, changed.Ring)
	built := watch[imageMap](ctx, h.tilt, cluster.Query{Resource: imageMaps}, changed.Ring)

	var current map[string]build
	stop := func() {}
	defer func() { stop() }()
	for changed.Wait(ctx) {
		builds := latestBuilds(builder, applied, built)
		if builds == nil && current == nil {
			h.publish(row.State{Items: []row.Item{{Subject: "images", Verdict: readiness.Waiting, Message: "waiting for " + builder + " to build them"}}})
		}
		if builds == nil || maps.Equal(builds, current) {
			continue
		}
		spec, replaceable, err := h.specWith(builds)
		if err != nil {
			return fmt.Errorf("cannot use its images: %w", err)
		}
		options.Replaceable = replaceable
		next, err := row.New(h.cluster, spec, options)
		if err != nil {
			return fmt.Errorf("cannot use its images: %w", err)
		}
		stop()
		linked := h.latest().Pods
		h.publish(row.Starting())
		for _, selector := range slices.Sorted(maps.Keys(builds)) {
			h.announce(ctx, current[selector], builds[selector], linked)
		}
		stop, current, options.Resume = runRow(ctx, next, h.publish), builds, nil
	}
	return nil
}

// runRow runs r in the background. Once stop has returned, report is not called again.
func runRow(ctx context.Context, r *row.Row, report func(row.State)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.Run(ctx, report)
	}()
	return func() { cancel(); <-done }
}

// latestBuilds maps each image's selector to its build. It is nil until all have been built.
func latestBuilds(builder string, applied *cluster.Mirror[kubernetesApply], built *cluster.Mirror[imageMap]) map[string]build {
	all, _ := applied.Items()
	i := slices.IndexFunc(all, func(one kubernetesApply) bool { return one.resource() == builder })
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

// specWith puts the builds in the row's objects. It also names the Jobs among those, which cannot take a new image in place.
func (h *helper) specWith(builds map[string]build) (row.Spec, sets.Set[manifest.Ref], error) {
	spec, err := h.spec()
	if err != nil {
		return spec, nil, err
	}
	jobs := sets.New[manifest.Ref]()
	for selector, latest := range builds {
		rule, err := images.NewRule(selector, latest.ref)
		if err != nil {
			return spec, nil, err
		}
		for _, obj := range spec.Objects {
			if ref := manifest.RefOf(obj.Unstructured); rule.Replace(obj.Object) > 0 && ref.GroupKind() == manifest.JobKind {
				jobs.Insert(ref)
			}
		}
	}
	return spec, jobs, nil
}

var namedByContent = regexp.MustCompile(`(:|-)tilt-[0-9a-f]{16}$|@sha256:`)

// announce logs a new build. One that reuses its tag changes no object, so the pods that run it are restarted.
func (h *helper) announce(ctx context.Context, before, now build, linked []pods.Pod) {
	if now.ref != before.ref {
		h.log("Using image " + now.ref)
	}
	if now.ref != before.ref || now == before || namedByContent.MatchString(now.ref) {
		return
	}
	for _, pod := range linked {
		if !pod.Active() || !slices.Contains(pod.Images, now.ref) {
			continue
		}
		if !pod.Controlled {
			h.log(fmt.Sprintf("warning: %s was rebuilt under the same tag, and no controller would bring %s back; let Tilt choose the tag", now.ref, pod.Ref()))
			continue
		}
		h.log(fmt.Sprintf("Restarting %s, since %s was rebuilt under the same tag", pod.Ref(), now.ref))
		if err := h.cluster.Delete(ctx, cluster.Pods, pod.Namespace, pod.Name, &metav1.Preconditions{UID: &pod.UID}); err != nil && !apierrors.IsNotFound(err) {
			h.log("warning: " + err.Error())
		}
	}
}

// showToLiveUpdate tells Tilt which containers live_update may write to. It looks at the
// discovery that is named after the images' row, and only at pods that this matches by label.
func (h *helper) showToLiveUpdate(ctx context.Context, display *podDisplay, linked []pods.Pod) error {
	// The pods' logs are on the row already. Finished pods count: from them Tilt learns that only a new build will do.
	spec := discoverySpec{LogStreams: &logStreamTemplate{OnlyContainers: []string{"-none-"}}}
	for _, pod := range linked {
		if pod.Terminating {
			continue
		}
		// Tilt cannot match a pod that has no labels, and passes over one that still has the hash of a k8s_yaml deploy.
		if _, hashed := pod.Labels[templateHashLabel]; hashed || len(pod.Labels) == 0 {
			labels := map[string]*string{templateHashLabel: nil, "crdlink.dev/live-update": new(rowID(h.Row))}
			patch := map[string]any{"metadata": map[string]any{"uid": pod.UID, "labels": labels}}
			if err := h.cluster.Merge(ctx, cluster.Pods, pod.Namespace, pod.Name, patch); err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("labelling %s for live update: %w", pod.Ref(), err)
			}
			continue // until the watch brings its new labels
		}
		selector := metav1.LabelSelector{MatchLabels: pod.Labels}
		if !slices.ContainsFunc(spec.ExtraSelectors, func(other metav1.LabelSelector) bool { return maps.Equal(other.MatchLabels, selector.MatchLabels) }) {
			spec.ExtraSelectors = append(spec.ExtraSelectors, selector)
		}
		if namespace := (watchRef{Namespace: pod.Namespace}); !slices.Contains(spec.Watches, namespace) {
			spec.Watches = append(spec.Watches, namespace)
		}
	}
	return display.discover(ctx, metaFor(imagesRow(h.Row), h.Row, imagesRow(h.Row)), spec)
}
