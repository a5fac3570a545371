package kubelet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/controllers/stages/internal/rules"
	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// timestampFormat is a kubelet's, of fixed width.
const timestampFormat = "2006-01-02T15:04:05.000000000Z07:00"

type logOptions struct {
	follow, previous, timestamps bool
	stream                       string
	since                        time.Time
	tailLines, limitBytes        int
}

func parseLogOptions(query url.Values, now time.Time) (logOptions, error) {
	var problems []error
	flag := func(name string) bool { return query.Get(name) == "true" || query.Get(name) == "1" }
	count := func(name string) int {
		if !query.Has(name) {
			return math.MaxInt32
		}
		value, err := strconv.ParseUint(query.Get(name), 10, 63)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s must be a whole number that is not negative", name))
		}
		return int(min(value, math.MaxInt32))
	}
	options := logOptions{
		follow: flag("follow"), previous: flag("previous"), timestamps: flag("timestamps"),
		stream:    query.Get("stream"),
		tailLines: count("tailLines"), limitBytes: count("limitBytes"),
	}
	if query.Has("sinceSeconds") {
		options.since = now.Add(-time.Duration(count("sinceSeconds")) * time.Second)
	}
	if query.Has("sinceTime") {
		var err error
		options.since, err = time.Parse(time.RFC3339Nano, query.Get("sinceTime"))
		if err != nil {
			problems = append(problems, errors.New("sinceTime must be an RFC 3339 time"))
		}
	}
	return options, errors.Join(problems...)
}

func (s Server) logs(w http.ResponseWriter, r *http.Request) {
	options, err := parseLogOptions(r.URL.Query(), time.Now())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	namespace, name, container := r.PathValue("namespace"), r.PathValue("pod"), r.PathValue("container")
	pod, err := s.Pod(r.Context(), namespace, name)
	if err != nil {
		status := http.StatusBadGateway
		if apierrors.IsNotFound(err) {
			status = http.StatusNotFound
		}
		http.Error(w, err.Error(), status)
		return
	}
	current := s.caughtUp(r.Context(), pod, container)
	if file := s.fileOf(namespace, name, container, options.previous); file.Path != "" {
		// Not every set of Stages writes the containers' statuses.
		runsUnseen := len(current.lines) == 0 && objects.String(pod.Object, "status", "phase") != "Pending"
		if options.follow && !runsUnseen {
			current = s.awaitStart(r.Context(), pod, container, current)
		}
		if runsUnseen || current.hasStarted() {
			s.serveFile(w, r, file, pod.GetUID(), options)
			return
		}
	}
	run := current.run
	// While a container backs off, the run that crashed is both its present and its previous one.
	if options.previous && (!current.ended || !current.waiting) {
		run--
	}
	switch {
	case run < 0:
		http.Error(w, fmt.Sprintf("previous terminated container %q in pod %q not found", container, name), http.StatusBadRequest)
		return
	case len(current.lines) == 0 && (!options.follow || current.version == ""):
		http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start", container, name), http.StatusBadRequest)
		return
	}

	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	prefix := fmt.Sprintf("[simulated] pod %s/%s: container %s ", namespace, name, container)
	for next, tail := 0, options.tailLines; ; tail = maxLines {
		lines := slices.DeleteFunc(current.lines, func(l line) bool { return l.run != run || l.number < next })
		if len(lines) > 0 {
			next = lines[len(lines)-1].number + 1
		}
		text := options.format(prefix, lines[max(len(lines)-tail, 0):])
		text = text[:min(len(text), options.limitBytes)]
		options.limitBytes -= len(text)
		_, err := w.Write(text)
		if err != nil || !options.follow || options.limitBytes == 0 || current.ended || current.run != run || current.version == "" {
			return
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-current.changed:
			current = s.History.view(pod.GetUID(), container)
		case <-r.Context().Done():
			return
		}
	}
}

func (s Server) fileOf(namespace, pod, container string, previous bool) rules.File {
	switch entry := s.Meter.Rules().Find(rules.Logs, namespace, pod, container); {
	case entry == nil:
		return rules.File{}
	case previous:
		return entry.PreviousLog
	default:
		return entry.Log
	}
}

func (v view) hasStarted() bool { return len(v.lines) > 0 && (!v.waiting || v.ended || v.run > 0) }

// awaitStart also returns if the pod or the reader goes.
func (s Server) awaitStart(ctx context.Context, pod *objects.Object, container string, current view) view {
	for !current.hasStarted() && current.version != "" && ctx.Err() == nil {
		select {
		case <-current.changed:
			current = s.History.view(pod.GetUID(), container)
		case <-ctx.Done():
		}
	}
	return current
}

// caughtUp gives the watch a moment to deliver the pod as it is now, so that whoever saw it become ready also finds
// that in its log.
func (s Server) caughtUp(ctx context.Context, pod *objects.Object, container string) (current view) {
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 5*time.Second, true, func(context.Context) (bool, error) {
		current = s.History.view(pod.GetUID(), container)
		return current.version != "" && !cluster.Older(current.version, pod.GetResourceVersion()), nil
	})
	return current
}

func (o logOptions) wants(stream string, at time.Time) bool {
	return !at.Before(o.since) && (o.stream == "" || o.stream == "All" || strings.EqualFold(o.stream, stream))
}

func (o logOptions) format(prefix string, lines []line) []byte {
	var text []byte
	for _, l := range lines {
		if !o.wants("stdout", l.at) {
			continue
		}
		if o.timestamps {
			text = append(l.at.UTC().AppendFormat(text, timestampFormat), ' ')
		}
		text = append(text, prefix+l.text+"\n"...)
	}
	return text
}
