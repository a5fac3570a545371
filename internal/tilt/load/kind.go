package load

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/crdlink/crdlink/internal/link/linkkind"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// RoleKind marks the ConfigMap of one call of link_kind.
const RoleKind = "kind"

// kindCall is a declaration, and how a user would recognise its call.
type kindCall struct {
	Declaration linkkind.Declaration `json:"declaration"`
	Source      string               `json:"source"`
}

type kindReply struct {
	// ConfigMap is nil if the load has made an equal declaration already.
	ConfigMap *api.ConfigMap `json:"config_map"`
	// Earlier is to be sent with the next call of this load.
	Earlier string `json:"earlier"`
}

// Kind checks a call of link_kind, also against the earlier ones of the load, and answers with what the Tiltfile must declare.
func Kind(in io.Reader, out io.Writer) error {
	return Answer(in, out, func(c Call) (kindReply, error) { return declareKind(c.Row, c.Arguments) })
}

func declareKind(kind string, arguments map[string]json.RawMessage) (kindReply, error) {
	call := kindCall{Declaration: linkkind.Declaration{Kind: kind}}
	d := &call.Declaration
	var r kindReply
	err := decode(arguments, []argument{
		{"ready", "a jq expression in a string", &d.Ready},
		{"failed", "a jq expression in a string", &d.Failed},
		{"wait", "True or False", &d.Wait},
		{"check_generation", "True or False", &d.CheckGeneration},
		{"extra_pod_selectors", "a dict of strings, or a list of such dicts", many(&d.Selectors)},
		{"pod_namespaces", "a string or a list of strings", many(&d.PodNamespaces)},
		{"ignore_pods", "a dict of strings, or a list of such dicts", many(&d.IgnorePods)},
		{"kinds", "a string or a list of strings", many(&d.Kinds)},
		{"source", "a string", &call.Source},
		{"earlier", "a string", &r.Earlier},
	})
	if err := cmp.Or(err, d.Validate()); err != nil {
		return r, err
	}
	var earlier []kindCall
	if err := json.Unmarshal([]byte(r.Earlier), &earlier); err != nil {
		return r, err
	}
	text, _ := json.Marshal(d) // plain fields
	for _, other := range earlier {
		if argument := d.Conflict(other.Declaration); argument != "" {
			return r, fmt.Errorf("%s: two declarations disagree; change one, or state the exception in a row's overrides\n  %s\n  %s", argument, other.Source, call.Source)
		}
		if theirs, _ := json.Marshal(other.Declaration); bytes.Equal(theirs, text) {
			return r, nil
		}
	}
	// A load that fails keeps the ConfigMaps of the one before. Named by its kind and not its content, a new one takes the old one's place.
	ofKind := slices.DeleteFunc(slices.Clone(earlier), func(other kindCall) bool { return other.Declaration.Kind != kind })
	r.ConfigMap = &api.ConfigMap{Data: map[string]string{"declaration": string(text)}}
	r.ConfigMap.Metadata.Name = fmt.Sprintf("crdlink-kind-%s-%d", tilt.ShortHash(kind), len(ofKind))
	r.ConfigMap.Metadata.Labels = map[string]string{api.RoleLabel: RoleKind}
	all, _ := json.Marshal(append(earlier, call)) // plain fields
	r.Earlier = string(all)
	return r, nil
}
