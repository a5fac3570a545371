package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/language"
)

// NodeName stands for one in a Metric's path.
const NodeName = "{nodeName}"

// The kinds of an Item.
const (
	Counter   = "counter"
	Gauge     = "gauge"
	Histogram = "histogram"
)

// Page is what a Metric serves.
type Page struct {
	Path  string
	Items []Item
}

// Item gives series of one name.
type Item struct {
	Name, Help, Kind string
	Dimension        language.Dimension
	// Labels are in order of name, and Buckets in order of bound.
	Labels  []Label
	Value   *language.Measure
	Buckets []Bucket
}

// Label is one of a series.
type Label struct {
	Name  string
	Value *language.Measure
}

// Bucket is one of a histogram.
type Bucket struct {
	Bound  float64
	Count  *language.Measure
	Hidden bool
}

// PageAt returns the first that has a path, and the node that it is then about.
func (s Set) PageAt(path string) (page *Page, node string) {
	for _, rule := range s {
		before, after, anyNode := strings.Cut(rule.Page.Path, NodeName)
		rest, starts := strings.CutPrefix(path, before)
		node, ends := strings.CutSuffix(rest, after)
		switch {
		case rule.Kind != Metric || !starts || !ends:
		case !anyNode && node == "":
			return &rule.Page, rule.Name
		case anyNode && node != "" && !strings.Contains(node, "/"):
			return &rule.Page, node
		}
	}
	return nil, ""
}

var (
	dimensions = map[string]language.Dimension{"": language.OfNode, "node": language.OfNode, "pod": language.OfPod, "container": language.OfContainer}
	metricName = regexp.MustCompile(`^[a-zA-Z_:][\w:]*$`)
	labelName  = regexp.MustCompile(`^[a-zA-Z_]\w*$`)
)

func (c *compiler) metric(document v1alpha1.Metric) {
	c.scope(document.ObjectMeta, nil)
	page := &c.rule.Page
	page.Path = document.Spec.Path
	if page.Path == "/metrics" || !strings.HasPrefix(page.Path, "/metrics") || strings.Contains(strings.Replace(page.Path, NodeName, "", 1), "{") {
		c.refuse("spec.path", "%q has to be a longer one that starts with /metrics, and may have %s once", page.Path, NodeName)
	}
	if !strings.Contains(page.Path, NodeName) {
		c.rule.Warnings = append(c.rule.Warnings, fmt.Sprintf("spec.path: it has no %s, so it is served only while there is a node called %q", NodeName, c.rule.Name))
	}
	if document.Spec.Metrics == nil {
		c.refuse("spec.metrics", "a list is required")
	}
	for i, written := range document.Spec.Metrics {
		field := fmt.Sprintf("spec.metrics[%d].", i)
		if slices.ContainsFunc(page.Items, func(other Item) bool { return other.Name == written.Name && other.Kind != written.Kind }) {
			c.refuse(field+"kind", "an earlier item called %s has another", written.Name)
		}
		page.Items = append(page.Items, c.item(field, written))
	}
}

func (c *compiler) item(field string, written v1alpha1.MetricItem) Item {
	dimension, known := dimensions[written.Dimension]
	if !known {
		c.refuse(field+"dimension", "%q is none of node, pod and container", written.Dimension)
		return Item{}
	}
	if !metricName.MatchString(written.Name) {
		c.refuse(field+"name", "%q is not a name such as requests_total", written.Name)
	}
	item := Item{Name: written.Name, Help: strings.TrimSpace(written.Help), Kind: written.Kind, Dimension: dimension}
	expression := func(name, text string) *language.Measure {
		compiled, err := language.CompileMetric(field+name, text, dimension)
		c.note(err)
		return compiled
	}
	for i, label := range written.Labels {
		if !labelName.MatchString(label.Name) || slices.ContainsFunc(item.Labels, func(other Label) bool { return other.Name == label.Name }) {
			c.refuse(fmt.Sprintf("%slabels[%d].name", field, i), "%q is not a name such as pod_name, or is there twice", label.Name)
		}
		value, err := language.CompileLabel(fmt.Sprintf("%slabels[%d].value", field, i), label.Value, dimension)
		c.note(err)
		item.Labels = append(item.Labels, Label{label.Name, value})
	}
	switch written.Kind {
	case Counter, Gauge:
		item.Value = expression("value", written.Value)
	case Histogram:
		for i, bucket := range written.Buckets {
			if bucket.Le < 0 || slices.ContainsFunc(item.Buckets, func(other Bucket) bool { return other.Bound == bucket.Le }) {
				c.refuse(fmt.Sprintf("%sbuckets[%d].le", field, i), "%v is negative, or is there twice", bucket.Le)
			}
			item.Buckets = append(item.Buckets, Bucket{bucket.Le, expression(fmt.Sprintf("buckets[%d].value", i), bucket.Value), bucket.Hidden})
		}
	default:
		c.refuse(field+"kind", "%q is none of counter, gauge and histogram", written.Kind)
	}
	slices.SortFunc(item.Labels, func(a, b Label) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(item.Buckets, func(a, b Bucket) int { return cmp.Compare(a.Bound, b.Bound) })
	return item
}
