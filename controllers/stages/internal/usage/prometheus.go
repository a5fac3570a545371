package usage

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/respond"
	"github.com/crdlink/crdlink/controllers/stages/internal/rules"
)

// ServeMetric answers any path that has no other use. It looks for the Metric at each request, so one that has gone is not served.
func (m *Meter) ServeMetric(w http.ResponseWriter, r *http.Request) {
	page, name := m.Rules().PageAt(r.URL.Path)
	nodes := m.playedNodes(name)
	switch {
	case page == nil && r.URL.Path == "/metrics":
		promhttp.Handler().ServeHTTP(w, r)
	case page == nil:
		http.Error(w, "no Metric has this path", http.StatusNotFound)
	case name == "" || len(nodes) == 0:
		http.Error(w, fmt.Sprintf("no simulated node is called %q", name), http.StatusNotFound)
	default:
		w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
		for _, family := range m.families(logr.FromContextOrDiscard(r.Context()), page, language.Subject{Node: nodes[0].Unpack()}) {
			_, _ = expfmt.MetricFamilyToText(w, family) // it refuses one without series, which is to be left out
		}
	}
}

var metricTypes = map[string]dto.MetricType{rules.Counter: dto.MetricType_COUNTER, rules.Gauge: dto.MetricType_GAUGE, rules.Histogram: dto.MetricType_HISTOGRAM}

func (m *Meter) families(log logr.Logger, page *rules.Page, node language.Subject) (families []*dto.MetricFamily) {
	byName := map[string]map[string]*dto.Metric{}
	for _, item := range page.Items {
		if byName[item.Name] == nil {
			byName[item.Name] = map[string]*dto.Metric{}
			families = append(families, &dto.MetricFamily{Name: &item.Name, Help: &item.Help, Type: metricTypes[item.Kind].Enum()})
		}
		series, err := m.allSeries(item, node)
		if err != nil {
			log.Error(err, "Left a metric out of an answer", "metric", item.Name, "node", node.Node.GetName())
		}
		maps.Copy(byName[item.Name], series)
	}
	for _, family := range families {
		series := byName[family.GetName()]
		for _, labels := range slices.Sorted(maps.Keys(series)) {
			family.Metric = append(family.Metric, series[labels])
		}
	}
	return families
}

// allSeries returns them by their labels.
func (m *Meter) allSeries(item rules.Item, node language.Subject) (map[string]*dto.Metric, error) {
	all := map[string]*dto.Metric{}
	for _, subject := range m.split(node, item.Dimension) {
		series, err := m.series(item, subject)
		if err != nil {
			return nil, err
		}
		key := ""
		for _, label := range item.Labels {
			value, err := label.Value.Text(subject, m)
			if err != nil {
				return nil, err
			}
			series.Label = append(series.Label, &dto.LabelPair{Name: &label.Name, Value: &value})
			key += fmt.Sprintf("%s=%q", label.Name, value)
		}
		all[key] = series
	}
	return all, nil
}

func (m *Meter) series(item rules.Item, subject language.Subject) (*dto.Metric, error) {
	if item.Kind == rules.Histogram {
		histogram, err := m.histogram(item.Buckets, subject)
		return &dto.Metric{Histogram: histogram}, err
	}
	value, err := item.Value.Number(subject, m)
	if item.Kind == rules.Counter {
		return &dto.Metric{Counter: &dto.Counter{Value: &value}}, err
	}
	return &dto.Metric{Gauge: &dto.Gauge{Value: &value}}, err
}

// histogram leaves the bucket +Inf to the encoder, which takes it from the count.
func (m *Meter) histogram(buckets []rules.Bucket, subject language.Subject) (*dto.Histogram, error) {
	var count uint64
	var sum float64
	histogram := &dto.Histogram{SampleCount: &count, SampleSum: &sum}
	for _, bucket := range buckets {
		value, err := bucket.Count.Number(subject, m)
		if err != nil {
			return nil, err
		}
		value = math.Trunc(max(value, 0))
		count += uint64(value)
		sum += bucket.Bound * value
		if !bucket.Hidden {
			histogram.Bucket = append(histogram.Bucket, &dto.Bucket{UpperBound: &bucket.Bound, CumulativeCount: new(count)})
		}
	}
	return histogram, nil
}

// ServeDiscovery lists the pages for Prometheus's HTTP discovery.
func (m *Meter) ServeDiscovery(w http.ResponseWriter, r *http.Request) {
	type group struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	groups := []group{}
	add := func(name, path string) {
		groups = append(groups, group{[]string{r.Host}, map[string]string{"metrics_name": name, "__scheme__": "https", "__metrics_path__": path}})
	}
	for _, rule := range m.Rules() {
		switch path := rule.Page.Path; {
		case strings.Contains(path, rules.NodeName):
			for _, node := range m.playedNodes("") {
				add(rule.Name, strings.Replace(path, rules.NodeName, node.Name, 1))
			}
		case rule.Kind == rules.Metric:
			add(rule.Name, path)
		}
	}
	respond.JSON(w, http.StatusOK, groups)
}
