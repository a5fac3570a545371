package language

import (
	"encoding/json"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/kube/yaml"
)

// Environment is what templates can learn beyond their object.
type Environment interface {
	// Kubelet returns where the API server reaches the simulated kubelets.
	Kubelet() (ip, hostname string, port int)
	// NodeIPs returns a node's address and then its first of the other family, if any.
	NodeIPs(node string) []string
	// PodIPs returns a pod's address in each range of a node, the same on every call. The node "" has the default
	// range, and an unknown node has none.
	PodIPs(pod types.UID, node string) []string
	// ReclaimPolicy returns that of a storage class, and Delete if there is no such class.
	ReclaimPolicy(class string) (string, error)
}

// kwokVersion is the release whose Stage language this is.
const kwokVersion = "0.8.0"

var (
	sprigFunctions = bounded(sprig.TxtFuncMap())
	startTime      = now()

	// hostFunctions are those of Sprig's that read the environment or use the network.
	hostFunctions = []string{"env", "expandenv", "getHostByName"}

	nodeConditions = [][4]string{
		{"Ready", "True", "KubeletReady", "kubelet is posting ready status"},
		{"MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"},
		{"DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"},
		{"PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"},
		{"NetworkUnavailable", "False", "RouteCreated", "RouteController created a route"},
	}
)

// scope is one run of a template.
type scope struct {
	env    Environment
	object *objects.Object
}

// functions returns those of a kind's functions that occur among a template's words; every clone of the template
// would otherwise copy all of Sprig.
func (s *scope) functions(kind schema.GroupVersionKind, words []string) template.FuncMap {
	own := template.FuncMap{
		"Quote":          quote,
		"Now":            now,
		"StartTime":      func() string { return startTime },
		"YAML":           toYAML,
		"Version":        func() string { return kwokVersion },
		"NodeConditions": listNodeConditions,
	}
	switch kind {
	case Node:
		own["NodeIP"] = s.nodeIP
		own["NodeName"] = func() string { _, name, _ := s.env.Kubelet(); return name }
		own["NodePort"] = func() int { _, _, port := s.env.Kubelet(); return port }
	case Claim:
		own["ReclaimPolicyOf"] = func(class string) (string, error) { return s.env.ReclaimPolicy(class) }
	case Pod:
		own["NodeIP"] = s.nodeIP
		own["NodeIPWith"] = func(node string) string { return s.firstOrNodeIP(s.env.NodeIPs(node)) }
		own["NodeIPsWith"] = func(node string) []string { return s.env.NodeIPs(node) }
		own["PodIP"] = func() string { return s.firstOrNodeIP(s.env.PodIPs(s.object.GetUID(), "")) }
		own["PodIPsWith"] = s.podIPs
		own["PodIPWith"] = func(node string, hostNetwork bool, uid, name, namespace string) string {
			return s.firstOrNodeIP(s.podIPs(node, hostNetwork, uid, name, namespace))
		}
	}
	used := template.FuncMap{}
	for _, word := range words {
		if function, ok := own[word]; ok {
			used[word] = function
		} else if function, ok := sprigFunctions[word]; ok {
			used[word] = function
		}
	}
	return used
}

func (s *scope) nodeIP() string {
	ip, _, _ := s.env.Kubelet()
	return ip
}

func (s *scope) firstOrNodeIP(ips []string) string {
	if len(ips) == 0 {
		return s.nodeIP()
	}
	return ips[0]
}

// podIPs goes by the object's own UID, because kwok ignores the last three arguments and Stages pass anything there.
func (s *scope) podIPs(node string, hostNetwork bool, _, _, _ string) []string {
	if hostNetwork {
		return s.env.NodeIPs(node)
	}
	if ips := s.env.PodIPs(s.object.GetUID(), node); len(ips) > 0 || s.nodeIP() == "" {
		return ips
	}
	return []string{s.nodeIP()}
}

func now() string { return time.Now().UTC().Format(time.RFC3339Nano) }

func quote(value any) (string, error) {
	encoded, err := json.Marshal(value)
	if err == nil && encoded[0] != '"' {
		encoded, err = json.Marshal(string(encoded))
	}
	return string(encoded), err
}

func toYAML(value any, levels ...int) (string, error) {
	text, err := yaml.Marshal(value)
	if len(levels) == 0 || levels[0] <= 0 {
		return string(text), err
	}
	if levels[0] > maxRendered/(2*strings.Count(string(text), "\n")+2) {
		return "", errTooLarge
	}
	return strings.ReplaceAll("\n"+string(text), "\n", "\n"+strings.Repeat("  ", levels[0])), err
}

func listNodeConditions() []any {
	list := make([]any, len(nodeConditions))
	for i, c := range nodeConditions {
		list[i] = map[string]any{"type": c[0], "status": c[1], "reason": c[2], "message": c[3]}
	}
	return list
}
