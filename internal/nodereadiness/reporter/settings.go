// Package reporter publishes the health of an HTTP endpoint as a condition of a node.
package reporter

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// builtIn are the conditions that taint a node or evict its pods with no rule at all.
var builtIn = []corev1.NodeConditionType{
	corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable,
}

// Settings is what the environment tells a reporter.
type Settings struct {
	node, endpoint      string
	condition           corev1.NodeConditionType
	interval, heartbeat time.Duration
	impersonate         bool
	// MetricsAddress is where /healthz and /metrics are served.
	MetricsAddress string
}

// ReadSettings names every variable that is missing or cannot be used. A bad value that has a default is only logged.
func ReadSettings(getenv func(string) string, log *slog.Logger) (Settings, error) {
	var problems []error
	required := func(name string) string {
		if getenv(name) == "" {
			problems = append(problems, fmt.Errorf("%s is not set; see --help", name))
		}
		return getenv(name)
	}
	period := func(name string, fallback time.Duration) time.Duration {
		duration, err := time.ParseDuration(cmp.Or(getenv(name), fallback.String()))
		if err != nil || duration <= 0 {
			log.Error(fmt.Sprintf("%s: %q is not a duration above zero, such as 30s; using %s", name, getenv(name), fallback))
			return fallback
		}
		return duration
	}
	s := Settings{
		node:           required("NODE_NAME"),
		condition:      corev1.NodeConditionType(required("CONDITION_TYPE")),
		endpoint:       required("CHECK_ENDPOINT"),
		interval:       period("CHECK_INTERVAL", 30*time.Second),
		heartbeat:      period("HEARTBEAT_PERIOD", 5*time.Minute),
		impersonate:    getenv("IMPERSONATE_NODE") == "true",
		MetricsAddress: cmp.Or(getenv("METRICS_BIND_ADDRESS"), ":9445"),
	}
	if value := getenv("IMPERSONATE_NODE"); !slices.Contains([]string{"", "true", "false"}, value) {
		log.Error(fmt.Sprintf("IMPERSONATE_NODE: %q is neither true nor false; using false", value))
	}
	if slices.Contains(builtIn, s.condition) {
		problems = append(problems, fmt.Errorf("CONDITION_TYPE: Kubernetes itself acts on %s; choose a type of your own, such as example.com/AgentReady", s.condition))
	}
	if s.condition != "" && validation.IsQualifiedName(string(s.condition)) != nil {
		problems = append(problems, fmt.Errorf("CONDITION_TYPE: %q is not a name such as example.com/AgentReady", s.condition))
	}
	// The value is not quoted, as it may hold a password.
	if s.endpoint != "" && !isHTTPURL(s.endpoint) {
		problems = append(problems, errors.New("CHECK_ENDPOINT is not an http or https URL with a host; write it as http://localhost:9099/readiness"))
	}
	return s, errors.Join(problems...)
}

func isHTTPURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil {
		return false
	}
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
