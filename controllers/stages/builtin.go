package stages

import (
	_ "embed"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/lifecycle"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// A built-in Stage with a negative weight loses to any Stage of the user's, even one that has no weight.
var (
	//go:embed builtin/pods.yaml
	builtinPods string
	//go:embed builtin/nodes.yaml
	builtinNodes string
	//go:embed builtin/heartbeat.yaml
	builtinHeartbeat string
	//go:embed builtin/storage.yaml
	builtinStorage string
)

// WithSimulatedStorage adds the built-in Stages that give claims a volume. They answer claims of every storage class,
// so they are only for a cluster that has no real storage.
func (s Set) WithSimulatedStorage() Set {
	s.storage = true
	return s
}

// ReplacedKinds names, in lower case, the kinds whose built-in Stages the set replaces.
func (s Set) ReplacedKinds() ([]string, error) {
	builtins, err := Options{Stages: s}.builtinStages()
	var kinds []string
	for _, builtin := range builtins {
		if s.replaces(builtin) && !slices.Contains(kinds, builtin.Kind.Kind) {
			kinds = append(kinds, builtin.Kind.Kind)
		}
	}
	return kinds, err
}

func (s Set) replaces(builtin *language.Stage) bool {
	return slices.ContainsFunc(s.stages, func(own *language.Stage) bool { return own.Kind == builtin.Kind })
}

// fixedStages returns the user's Stages, and the built-in ones for the kinds that those do not cover.
func (o Options) fixedStages() ([]*language.Stage, error) {
	builtins, err := o.builtinStages()
	return append(slices.DeleteFunc(builtins, o.Stages.replaces), o.Stages.stages...), err
}

func (o Options) builtinStages() ([]*language.Stage, error) {
	// Selectors cannot call the functions that templates have for these.
	endpoint := strings.NewReplacer("$hasNodeIP", strconv.FormatBool(o.NodeIP != ""), "$nodePort", strconv.Itoa(o.nodePort()))
	files := []string{builtinPods, endpoint.Replace(builtinNodes)}
	if o.LeaseDuration <= 0 {
		files = append(files, builtinHeartbeat)
	}
	if o.Stages.storage {
		files = append(files, builtinStorage)
	}
	builtins := Set{stages: []*language.Stage{language.PodProgram("builtin-pod-lifecycle", lifecycle.Next)}}
	for _, file := range files {
		documents, err := manifest.Read("built-in Stages", []byte(file))
		if err := errors.Join(err, builtins.add(documents)); err != nil {
			return nil, err
		}
	}
	for _, stage := range builtins.stages {
		stage.Builtin = true
	}
	return builtins.stages, nil
}
