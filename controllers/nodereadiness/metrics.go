package nodereadiness

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gate"
)

type metrics struct {
	rules                                               prometheus.Gauge
	operations, failures, conditionFailures, bootstraps *prometheus.CounterVec
	evaluationTime, bootstrapTime, latency              *prometheus.HistogramVec
	ruleNodes, nodesByState, lastReconciliation         *prometheus.GaugeVec
	// byRule holds every vector that has the label "rule".
	byRule    []*prometheus.MetricVec
	withState bool
}

func newMetrics(o Options) *metrics {
	m := &metrics{withState: o.NodeStateMetrics}
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("node_readiness_", o.Metrics))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"rule"}, labels...))
		m.byRule = append(m.byRule, vector.MetricVec)
		return vector
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		vector := factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, append([]string{"rule"}, labels...))
		m.byRule = append(m.byRule, vector.MetricVec)
		return vector
	}
	histogram := func(name, help string, least, most float64, labels ...string) *prometheus.HistogramVec {
		options := prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBucketsRange(least, most, 10)}
		vector := factory.NewHistogramVec(options, append([]string{"rule"}, labels...))
		m.byRule = append(m.byRule, vector.MetricVec)
		return vector
	}
	factory.NewGauge(prometheus.GaugeOpts{Name: "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": o.Version}}).Set(1)
	m.rules = factory.NewGauge(prometheus.GaugeOpts{Name: "rules_total", Help: "The number of rules."})
	m.operations = counter("taint_operations_total", "Taints added and removed.", "operation")
	m.failures = counter("failures_total", "Changes to nodes that failed.", "reason")
	m.conditionFailures = counter("condition_failures_total", "Evaluations at which a condition was not met.", "condition")
	m.bootstraps = counter("bootstrap_completed_total", "Nodes that a bootstrap-only rule has let go.")
	m.evaluationTime = histogram("evaluation_duration_seconds", "The time to evaluate a rule on a node.", 1e-6, 0.1)
	m.bootstrapTime = histogram("bootstrap_duration_seconds", "From the creation of a node newer than the rule to its last condition's transition.", 1, 1800)
	m.latency = histogram("reconciliation_latency_seconds", "From a condition's transition to the change of taint.", 0.05, 300, "operation")
	m.ruleNodes = gauge("rule_nodes", "The matching nodes that have the rule's taint, and those that do not.", "state")
	m.nodesByState = gauge("nodes_by_state", "The matching nodes, by whether they meet the rule.", "state")
	m.lastReconciliation = gauge("rule_last_reconciliation_timestamp_seconds", "When the rule's status was last worked out.")
	return m
}

func (m *metrics) forget(rule string) {
	for _, vector := range m.byRule {
		vector.DeletePartialMatch(prometheus.Labels{"rule": rule})
	}
}

func (m *metrics) evaluate(rules []gate.Rule, node *corev1.Node) {
	for _, rule := range rules {
		if rule.Spec.DryRun || !rule.Governs(node) {
			continue
		}
		start := time.Now()
		unmet := rule.Evaluate(node).Unmet
		m.evaluationTime.WithLabelValues(rule.Name).Observe(time.Since(start).Seconds())
		for _, condition := range unmet {
			m.conditionFailures.WithLabelValues(rule.Name, condition).Inc()
		}
	}
}

func (m *metrics) countAction(taken gate.RuleAction, node *corev1.Node) {
	rule := taken.Rule
	if rule == nil {
		return
	}
	transition := rule.Evaluate(node).LastTransition
	if operation := map[gate.Action]string{gate.TaintAdded: "add", gate.TaintRemoved: "remove"}[taken.Action]; operation != "" {
		m.operations.WithLabelValues(rule.Name, operation).Inc()
		if !transition.IsZero() && rule.Governs(node) {
			m.latency.WithLabelValues(rule.Name, operation+"_taint").Observe(max(0, time.Since(transition.Time).Seconds()))
		}
	}
	if taken.Action == gate.Completed {
		m.bootstraps.WithLabelValues(rule.Name).Inc()
		if created := node.CreationTimestamp; !transition.IsZero() && !created.Before(&rule.CreationTimestamp) {
			m.bootstrapTime.WithLabelValues(rule.Name).Observe(max(0, transition.Sub(created.Time).Seconds()))
		}
	}
}

// countFailure counts once for each rule, by the first thing that was to be done for it.
func (m *metrics) countFailure(decision gate.Decision) {
	counted := map[*gate.Rule]bool{nil: true}
	for _, taken := range decision.Actions {
		if !counted[taken.Rule] {
			counted[taken.Rule] = true
			reason := map[gate.Action]string{gate.TaintAdded: "AddTaintError", gate.TaintRemoved: "RemoveTaintError"}[taken.Action]
			m.failures.WithLabelValues(taken.Rule.Name, cmp.Or(reason, reasonEvaluationError)).Inc()
		}
	}
}

func (m *metrics) record(rule gate.Rule, r *report) {
	m.lastReconciliation.WithLabelValues(rule.Name).SetToCurrentTime()
	if rule.Spec.DryRun {
		m.ruleNodes.DeletePartialMatch(prometheus.Labels{"rule": rule.Name})
		m.nodesByState.DeletePartialMatch(prometheus.Labels{"rule": rule.Name})
		return
	}
	m.ruleNodes.WithLabelValues(rule.Name, "held").Set(float64(r.tainted))
	m.ruleNodes.WithLabelValues(rule.Name, "released").Set(float64(r.matching - r.tainted))
	if m.withState {
		unmet := r.matching - r.satisfied
		bootstrapping := unmet * count(rule.Bootstrap())
		for state, nodes := range map[string]int{"ready": r.satisfied, "bootstrapping": bootstrapping, "not_ready": unmet - bootstrapping} {
			m.nodesByState.WithLabelValues(rule.Name, state).Set(float64(nodes))
		}
	}
}
