package stages

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// Selection says what a controller may touch. It needs exactly one of AllNodes, SingleNode and the node selectors, of
// which both may be set. Selectors are in label-selector syntax.
type Selection struct {
	AllNodes                    bool
	SingleNode                  string
	NodeLabels, NodeAnnotations string
	// An object of any kind that matches either of these has no Stage played on it.
	DisregardLabels, DisregardAnnotations string
}

// Validate reports what is wrong with a selection, by the names of kwok's flags.
func (s Selection) Validate() error {
	_, err := s.compile()
	return err
}

// scope is a compiled Selection. A selector that was not given is nil.
type scope struct {
	allNodes                              bool
	singleNode                            string
	nodeLabels, nodeAnnotations           labels.Selector
	disregardLabels, disregardAnnotations labels.Selector
}

func (s Selection) compile() (scope, error) {
	var problems []error
	parse := func(flag, text string) labels.Selector {
		selector, err := labels.Parse(text)
		if err != nil {
			problems = append(problems, fmt.Errorf("--%s: %q is not a selector such as type=fake: %w", flag, text, err))
		}
		// A blank selector would match every node, so it counts as not given.
		if err != nil || selector.Empty() {
			return nil
		}
		return selector
	}
	compiled := scope{
		allNodes: s.AllNodes, singleNode: s.SingleNode,
		nodeLabels:           parse("manage-nodes-with-label-selector", s.NodeLabels),
		nodeAnnotations:      parse("manage-nodes-with-annotation-selector", s.NodeAnnotations),
		disregardLabels:      parse("disregard-status-with-label-selector", s.DisregardLabels),
		disregardAnnotations: parse("disregard-status-with-annotation-selector", s.DisregardAnnotations),
	}
	const ways = "--manage-nodes-with-label-selector and --manage-nodes-with-annotation-selector (either or both), --manage-single-node, or --manage-all-nodes"
	single, selected := s.SingleNode != "", compiled.hasNodeSelector()
	switch {
	case len(problems) > 0:
		return scope{}, errors.Join(problems...)
	case !s.AllNodes && !single && !selected:
		return scope{}, errors.New("no nodes to manage; name them with " + ways)
	case s.AllNodes && (single || selected) || single && selected:
		return scope{}, errors.New("the nodes to manage are named in several ways; keep one of " + ways)
	}
	return compiled, nil
}

func (s scope) hasNodeSelector() bool { return s.nodeLabels != nil || s.nodeAnnotations != nil }

// selectsName reports whether a node is selected whatever its labels and annotations.
func (s scope) selectsName(node string) bool {
	return s.allNodes || s.singleNode != "" && s.singleNode == node
}

func (s scope) selects(node *objects.Object) bool {
	if !s.hasNodeSelector() {
		return s.selectsName(node.GetName())
	}
	return (s.nodeLabels == nil || s.nodeLabels.Matches(labels.Set(node.GetLabels()))) &&
		(s.nodeAnnotations == nil || s.nodeAnnotations.Matches(labels.Set(node.GetAnnotations())))
}

func (s scope) disregards(object *objects.Object) bool {
	return s.disregardLabels != nil && s.disregardLabels.Matches(labels.Set(object.GetLabels())) ||
		s.disregardAnnotations != nil && s.disregardAnnotations.Matches(labels.Set(object.GetAnnotations()))
}
