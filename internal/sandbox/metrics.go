package sandbox

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/sandbox/egress"
)

//go:embed metrics.yaml
var metricsObjects string

const (
	metricsAPIService = "v1beta1.metrics.k8s.io"
	metricsService    = "crdlink-metrics"
)

type apiService struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Service struct {
			Name string `json:"name"`
		} `json:"service"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// keepMetricsAPI registers the sandbox's own whenever there is none, so a user's metrics-server may come and go.
func (c *Cluster) keepMetricsAPI(ctx context.Context) error {
	client, err := cluster.New(c.internalConfig(), "")
	if err != nil {
		return err
	}
	changed := cluster.NewSignal()
	registered := cluster.Watch(ctx, client, cluster.Query{Resource: cluster.APIServices, Fields: cluster.Named(metricsAPIService)}, cluster.Decode[apiService], changed.Notify)
	retry := time.AfterFunc(time.Hour, changed.Notify)
	defer retry.Stop()
	for changed.Wait(ctx) {
		current, err := registered.Items()
		switch {
		case err != nil:
			continue
		case len(current) == 0:
			err = createMissing(ctx, client, strings.ReplaceAll(metricsObjects, "METRICS_HOST", egress.MetricsHost))
		case current[0].Spec.Service.Name == metricsService:
			err = giveUpFields(ctx, client, current[0].Metadata)
		}
		if err != nil && !apierrors.IsConflict(err) {
			retry.Reset(100 * time.Millisecond)
		}
	}
	return context.Cause(ctx)
}

// giveUpFields lets a server-side apply take the APIService over without a conflict. It waits for the
// status to have a manager, since the fields of an object without any are given to one called before-first-apply.
func giveUpFields(ctx context.Context, client *cluster.Client, current metav1.ObjectMeta) error {
	ofStatus := slices.DeleteFunc(slices.Clone(current.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "" })
	if len(ofStatus) == 0 || len(ofStatus) == len(current.ManagedFields) {
		return nil
	}
	patch := map[string]metav1.ObjectMeta{"metadata": {ResourceVersion: current.ResourceVersion, ManagedFields: ofStatus}}
	return client.Merge(ctx, cluster.APIServices, "", metricsAPIService, patch)
}

func (c *Cluster) checkMetricsAPI(ctx context.Context) error {
	var current apiService
	text, err := c.client.CoreV1().RESTClient().Get().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices", metricsAPIService).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(text, &current)
	}
	if err == nil && !meta.IsStatusConditionTrue(current.Status.Conditions, "Available") {
		return errors.New(metricsAPIService + " is not available")
	}
	return err
}
