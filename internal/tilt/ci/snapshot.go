package ci

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/ci/junit"
)

// causeLines is how much of a row's log stands for its cause.
const causeLines = 20

// snapshot is what Tilt saves of its web page when it exits.
type snapshot struct {
	// targets are not saved by Tilt, but watched while it runs.
	targets []target

	CreatedAt time.Time
	View      struct {
		UIResources []shownRow
		LogList     struct {
			Spans    map[string]struct{ ManifestName string }
			Segments []logSegment
		}
	}
}

type logSegment struct {
	SpanID, Text, Level string
	Time                time.Time
}

type shownRow struct {
	// The log and the targets are current, where the status can be seconds behind.
	targets     []target
	log         string
	firstLogged time.Time
	endsInError bool

	Metadata struct{ Name string }
	Status   struct {
		UpdateStatus, RuntimeStatus string
		// BuildHistory is newest first.
		BuildHistory []shownBuild
		Conditions   []struct {
			Type, Status       string
			LastTransitionTime time.Time
		}
		DisableStatus   struct{ State string }
		K8sResourceInfo struct{ PodName, PodStatus, PodStatusMessage string }
		Waiting         struct{ On []struct{ Name string } }
	}
}

type shownBuild struct {
	StartTime time.Time
	Error     string
}

// cases agrees with how Tilt ended, whatever the rows last showed.
func (s snapshot) cases(ended error) (cases []junit.Case) {
	rows := s.rows()
	blamed := slices.ContainsFunc(rows, shownRow.failed)
	for _, row := range rows {
		c := junit.Case{Name: row.Metadata.Name, Cause: row.cause(), Time: row.duration(s.CreatedAt)}
		switch {
		case row.Status.DisableStatus.State == "Disabled":
			c.Verdict, c.Cause = junit.Skipped, "disabled"
		case row.Status.UpdateStatus == "none" && row.started().IsZero():
			c.Verdict, c.Cause = junit.Skipped, "it starts only when triggered"
		case row.started().IsZero() && !row.failed():
			c.Verdict = junit.Skipped
			c.Cause = "not started" + row.awaited()
		case ended == nil, row.green():
			c.Cause = tilt.LastLines(c.Cause, 1)
		case row.failed():
			c.Verdict = junit.Failed
		case blamed:
			c.Verdict = junit.Skipped
			c.Cause = "not ready when another row failed: " + tilt.LastLines(c.Cause, 1)
		default:
			c.Verdict = junit.Failed
			c.Cause = "not ready when Tilt ended:\n" + c.Cause
		}
		cases = append(cases, c)
	}
	if ended != nil && !slices.ContainsFunc(cases, func(c junit.Case) bool { return c.Verdict == junit.Failed }) {
		cases = append(cases, junit.Case{Name: "(Tilt)", Verdict: junit.Failed, Cause: "see the output of tilt ci: " + ended.Error()})
	}
	return cases
}

var colourCodes = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)

// rows gives each what its commands printed. Its pods' logs are left out: they may hold secrets, and reports get published.
func (s snapshot) rows() []shownRow {
	logs := map[string][]logSegment{}
	for _, segment := range s.View.LogList.Segments {
		if kind, _, _ := strings.Cut(segment.SpanID, ":"); slices.Contains([]string{"build", "cmd", "localserve", "tiltfile"}, kind) {
			row := s.View.LogList.Spans[segment.SpanID].ManifestName
			logs[row] = append(logs[row], segment)
		}
	}
	rows := slices.Clone(s.View.UIResources)
	for i := range rows {
		var text strings.Builder
		for _, segment := range logs[rows[i].Metadata.Name] {
			text.WriteString(segment.Text)
			rows[i].firstLogged = cmp.Or(rows[i].firstLogged, segment.Time)
			rows[i].endsInError = segment.Level == "ERROR"
		}
		rows[i].log = colourCodes.ReplaceAllString(strings.ReplaceAll(text.String(), "\r\n", "\n"), "")
		rows[i].targets = targetsOf(rows[i].Metadata.Name, s.targets)
	}
	return rows
}

func (r shownRow) failed() bool {
	return r.Status.UpdateStatus == "error" || r.Status.RuntimeStatus == "error" || r.endsInError || r.lastWords() != "" ||
		slices.ContainsFunc(r.targets, target.failed)
}

// lastWords are what the helper prints when it gives up.
func (r shownRow) lastWords() string {
	if at := strings.LastIndex(r.log, "\ncrdlink: "+r.Metadata.Name+" "); at >= 0 {
		return strings.TrimSpace(r.log[at:])
	}
	return ""
}

func (r shownRow) cause() string {
	log, pod := r.log, r.Status.K8sResourceInfo
	if words := r.lastWords(); words != "" {
		return words
	}
	if pod.PodName != "" && r.Status.UpdateStatus == "ok" {
		return strings.TrimSpace("pod " + pod.PodName + " is " + pod.PodStatus + " " + pod.PodStatusMessage)
	}
	if builds := r.Status.BuildHistory; len(builds) > 0 && !strings.Contains(log, builds[0].Error) {
		log += "\n" + builds[0].Error
	}
	return tilt.LastLines(log, causeLines)
}

func (r shownRow) awaited() string {
	var names []string
	for _, other := range r.Status.Waiting.On {
		names = append(names, other.Name)
	}
	if len(names) == 0 {
		return ""
	}
	return ": it waits for " + strings.Join(names, ", ")
}

func (r shownRow) started() time.Time {
	if builds := r.Status.BuildHistory; len(builds) > 0 {
		return builds[len(builds)-1].StartTime
	}
	return r.firstLogged
}

// helperVerdicts are the lines with which a helper says that its row is ready, or that something in it is not.
var helperVerdicts = regexp.MustCompile(`(?m)^(?:(Ready): |(?:[^:\n]|:\S)+: (?:waiting|failing|failed|unknown)(?::|$))`)

func (r shownRow) green() bool {
	if r.failed() {
		return false
	}
	// Tilt hears from a helper only at its next probe.
	if verdicts := helperVerdicts.FindAllStringSubmatch(r.log, -1); len(verdicts) > 0 && strings.Contains(r.log, " tilt serve -- ") {
		return verdicts[len(verdicts)-1][1] == "Ready"
	}
	ready, _ := r.readyInTilt()
	return ready
}

func (r shownRow) readyInTilt() (ready bool, since time.Time) {
	for _, t := range r.targets {
		done, at := t.ready()
		if !done {
			return false, time.Time{}
		}
		if at.After(since) {
			since = at
		}
	}
	if len(r.targets) > 0 {
		return true, since
	}
	for _, c := range r.Status.Conditions {
		if c.Type == "Ready" && c.Status == "True" {
			return true, c.LastTransitionTime
		}
	}
	return false, time.Time{}
}

func (r shownRow) duration(end time.Time) time.Duration {
	if r.started().IsZero() {
		return 0
	}
	if _, since := r.readyInTilt(); r.green() {
		end = cmp.Or(since, end)
	}
	return end.Sub(r.started())
}
