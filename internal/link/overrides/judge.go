package overrides

import (
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// Judges gives each object its judge, and compiles each expression once. It is not safe for concurrent use.
type Judges struct {
	// Row holds the row's own expressions, which are for custom resources only.
	Row   readiness.Settings
	known map[readiness.Settings]*readiness.Judge
}

// For returns the judge of an object with these options.
func (j *Judges) For(options Options, builtIn bool) (*readiness.Judge, error) {
	settings := j.Row
	if builtIn && (options.Ready != nil || options.Failed != nil) {
		settings = readiness.Settings{ReadyName: settings.ReadyName, FailedName: settings.FailedName, BuiltInToo: true}
	}
	if options.Ready != nil {
		settings.Ready, settings.ReadyName = *options.Ready, "`ready`"
	}
	if options.Failed != nil {
		settings.Failed, settings.FailedName = *options.Failed, "`failed`"
	}
	settings.IgnoreGeneration = options.CheckGeneration != nil && !*options.CheckGeneration
	if judge := j.known[settings]; judge != nil {
		return judge, nil
	}
	judge, err := readiness.NewJudge(settings)
	if j.known == nil {
		j.known = map[readiness.Settings]*readiness.Judge{}
	}
	j.known[settings] = judge
	return judge, err
}
