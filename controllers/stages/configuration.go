package stages

import (
	"maps"
	"slices"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// Configuration holds the options of KwokConfiguration documents, which are values for the flags of the same names.
// A field that no document gives is zero. Where several give it, the last wins.
type Configuration struct {
	CIDR     string `json:"cidr"`
	NodeIP   string `json:"nodeIP"`
	NodeName string `json:"nodeName"`
	NodePort int    `json:"nodePort"`

	ManageAllNodes                        bool   `json:"manageAllNodes"`
	ManageSingleNode                      string `json:"manageSingleNode"`
	ManageNodesWithLabelSelector          string `json:"manageNodesWithLabelSelector"`
	ManageNodesWithAnnotationSelector     string `json:"manageNodesWithAnnotationSelector"`
	DisregardStatusWithLabelSelector      string `json:"disregardStatusWithLabelSelector"`
	DisregardStatusWithAnnotationSelector string `json:"disregardStatusWithAnnotationSelector"`

	// NodeLeaseDurationSeconds is nil when not given, since 0 turns leases off.
	NodeLeaseDurationSeconds *uint `json:"nodeLeaseDurationSeconds"`

	ServerAddress     string `json:"serverAddress"`
	TLSCertFile       string `json:"tlsCertFile"`
	TLSPrivateKeyFile string `json:"tlsPrivateKeyFile"`
}

// idleOptions are those of kwok's that tune or switch on parts which this controller does not have, or always has.
var idleOptions = []string{
	"enableCRDs", "enableContentionProfiling", "enableDebuggingHandlers", "enableProfilingHandler",
	"enablePodsOnNodeSyncListPager", "enablePodsOnNodeSyncStreamWatch",
	"nodeLeaseParallelism", "nodePlayStageParallelism", "podPlayStageParallelism", "podsOnNodeSyncParallelism",
}

// merge lays a KwokConfiguration over c, and returns the fields that have no effect.
func (c *Configuration) merge(document map[string]any) (idle []string, err error) {
	fields := maps.Clone(document)
	for _, head := range []string{"apiVersion", "kind", "metadata", "tracing"} {
		delete(fields, head)
	}
	if len(objects.Map(document, "tracing")) > 0 {
		idle = append(idle, "tracing")
	}
	if options := maps.Clone(objects.Map(fields, "options")); options != nil {
		for _, name := range slices.Sorted(maps.Keys(options)) {
			if slices.Contains(idleOptions, name) {
				idle = append(idle, "options."+name)
				delete(options, name)
			}
		}
		fields["options"] = options
	}
	return idle, decodeStrictly(fields, &struct {
		Options *Configuration `json:"options"`
	}{c})
}
