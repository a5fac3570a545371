package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/crdlink/crdlink/internal/kube/printable"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
)

// statusTimeout bounds the first reading of the cluster.
const statusTimeout = 30 * time.Second

// finding is one element of the JSON output.
type finding struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Namespace  string            `json:"namespace"`
	Name       string            `json:"name"`
	Verdict    readiness.Verdict `json:"verdict"`
	Message    string            `json:"message"`
	Events     []warning         `json:"events,omitempty"`

	subject string
}

func findingOf(item row.Item) finding {
	f := finding{APIVersion: item.APIVersion, Kind: item.Ref.Kind, Namespace: item.Ref.Namespace, Name: item.Ref.Name, Verdict: item.Verdict, Message: item.Message, subject: item.Subject}
	if f.Kind == "" {
		f.Name = item.Subject
	}
	return f
}

// Status prints a verdict for each object and, from a cluster, for each of their pods, with the latest warnings of those that are not ready.
func (r *Request) Status(ctx context.Context, offline bool, output string) error {
	if output != "table" && output != "json" {
		return BadInput(fmt.Errorf("--output: %q is not a format; use table or json", output))
	}
	judge := r.judgeLive
	if offline {
		judge = r.judgeSaved
	}
	findings, err := judge(ctx)
	if err != nil {
		return err
	}
	if output == "json" {
		err = r.printJSON(findings)
	} else {
		err = r.printTable(findings)
	}
	has := func(match func(readiness.Verdict) bool) bool {
		return slices.ContainsFunc(findings, func(f finding) bool { return match(f.Verdict) })
	}
	switch {
	case err != nil, offline:
		return err
	case has(func(verdict readiness.Verdict) bool { return verdict == readiness.Failed }):
		return errStatusFailed
	case has(func(verdict readiness.Verdict) bool { return verdict != readiness.Ready }):
		return errStatusNotReady
	}
	return nil
}

func (r *Request) judgeSaved(ctx context.Context) ([]finding, error) {
	if len(r.Files) == 0 || len(r.Spec.Attach)+len(r.Spec.Kinds)+len(r.Selectors) > 0 {
		return nil, BadInput(errors.New("--offline judges only files; give -f FILE, and no objects, kinds or selectors"))
	}
	spec := r.Spec
	var err error
	spec.Overrides, err = r.parseOverrides()
	if err != nil {
		return nil, err
	}
	spec.Objects, err = r.readFiles(ctx)
	if err != nil {
		return nil, err
	}
	items, err := spec.JudgeSaved(ctx)
	if ctx.Err() != nil {
		return nil, errInterrupted
	}
	if err != nil {
		return nil, BadInput(err)
	}
	findings := make([]finding, len(items))
	for i, item := range items {
		findings[i] = findingOf(item)
	}
	return findings, nil
}

func (r *Request) judgeLive(ctx context.Context) ([]finding, error) {
	spec, err := r.load(ctx)
	if err != nil {
		return nil, err
	}
	warn := newProgress(r.Err).log
	client, err := r.connect(warn)
	if err != nil {
		return nil, err
	}
	running, err := row.New(client, spec, row.Options{Observe: true, Thorough: true, Context: r.contextName(), Log: warn})
	if err != nil {
		return nil, BadInput(err)
	}
	ctx, stop := context.WithTimeout(ctx, statusTimeout)
	defer stop()
	// A row would wait for a cluster that is away. A question should not.
	if err := client.GetPath(ctx, "/version", nil); err != nil {
		return nil, fmt.Errorf("cannot reach the cluster; check the context and that it is running: %w", err)
	}
	states, state := follow(ctx, running), row.Starting()
	for !state.Settled() {
		select {
		case state = <-states:
		case <-ctx.Done():
			return nil, fmt.Errorf("reading the cluster: %w", ctx.Err())
		}
	}
	items := state.Items()
	findings := make([]finding, len(items))
	for i, item := range items {
		findings[i] = findingOf(item)
	}
	if err := addWarnings(ctx, client, items, findings); err != nil {
		warn("warning: " + err.Error())
	}
	return findings, nil
}

func (r *Request) printJSON(findings []finding) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(findings); err != nil {
		return err
	}
	// Of the controls that the encoder leaves, only DEL is spelt differently in Go and in JSON.
	_, err := fmt.Fprint(r.Out, printable.Text(strings.ReplaceAll(text.String(), "\x7f", `\u007f`)))
	return err
}

func (r *Request) printTable(findings []finding) error {
	var text strings.Builder
	text.WriteString("OBJECT\tVERDICT\tMESSAGE\n")
	for _, f := range findings {
		fmt.Fprintf(&text, "%s\t%s\t%s\n", printable.Line(f.subject), f.Verdict, printable.Line(f.Message))
		for _, event := range f.Events {
			fmt.Fprintf(&text, "\t\t%s\n", event)
		}
	}
	table := tabwriter.NewWriter(r.Out, 0, 0, 2, ' ', 0)
	if _, err := table.Write([]byte(text.String())); err != nil {
		return err
	}
	return table.Flush()
}
