// Package host runs the containers of a row's workloads as processes on this machine, builds them, and judges them.
package host

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/internal/kube/hostroute"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// Spec is what a row runs on this machine.
type Spec struct {
	Processes []Process `json:"processes"`
	// Build, unless it is zero, runs before the processes start, and after each change under Deps.
	Build Command  `json:"build,omitzero"`
	Deps  []string `json:"deps,omitempty"`
	// Dir is the folder of the Tiltfile, in which all commands run.
	Dir string `json:"dir"`
	// Warnings are about the arguments, and are logged once.
	Warnings []string `json:"warnings,omitempty"`
}

// ServesAPI reports whether the API server calls any of the processes.
func (s *Spec) ServesAPI() bool {
	return slices.ContainsFunc(s.Processes, func(p Process) bool { return len(p.WebhookPorts) > 0 })
}

// Process is one command, with the container whose place it takes.
type Process struct {
	// Workload is zero for a program of crdlink's own that has no container, and runs as the user.
	Workload  manifest.Ref `json:"workload,omitzero"`
	Container string       `json:"container,omitempty"`
	// Probe is for a program that has no container.
	Probe *corev1.Probe `json:"probe,omitempty"`

	Command Command           `json:"command"`
	Env     map[string]string `json:"env,omitempty"`
	// Ports holds the container's ports for which the process listens on another.
	Ports map[int32]int32 `json:"ports,omitempty"`
	// WebhookPorts holds the container's ports that the API server calls for the row's own objects.
	WebhookPorts []int32 `json:"webhookPorts,omitempty"`
	// Simulated is set if the workload keeps its pods, since they run nothing. Otherwise it is scaled to zero.
	Simulated bool `json:"simulated,omitempty"`
	// Route says which Services select the workload. With Routed, a sandbox leads those to the process.
	Route  hostroute.Route `json:"route,omitzero"`
	Routed bool            `json:"routed,omitempty"`
	// Unawaited is set if the process does not count for its row.
	Unawaited bool `json:"unawaited,omitempty"`
	// Name is what a person calls it.
	Name string `json:"name"`
}

func (p Process) hasWorkload() bool { return p.Workload.Name != "" }

func (p Process) hostPort(port int32) int32 {
	if moved, isMoved := p.Ports[port]; isMoved {
		return moved
	}
	return port
}

// Command is either a list of words, or a script for the shell.
type Command struct {
	args   []string
	script string
}

// UnmarshalJSON takes a string or a list of strings, as Tilt does for a command.
func (c *Command) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &c.script) != nil && json.Unmarshal(data, &c.args) != nil {
		return errors.New("expected a string or a list of strings")
	}
	c.script = strings.TrimSpace(c.script)
	return nil
}

// MarshalJSON gives what UnmarshalJSON took.
func (c Command) MarshalJSON() ([]byte, error) {
	if c.script != "" {
		return json.Marshal(c.script)
	}
	return json.Marshal(c.args)
}

// IsZero reports whether there is nothing to run.
func (c Command) IsZero() bool { return c.script == "" && len(c.args) == 0 }

func (c Command) String() string { return c.script + strings.Join(c.args, " ") }

// words splits a script well enough to find its flags.
func (c Command) words() []string {
	if c.script == "" {
		return c.args
	}
	return strings.Fields(strings.NewReplacer(`"`, "", `'`, "").Replace(c.script))
}

// followedBy returns the command line with more arguments. They reach a script as its parameters, and so stay text.
func (c Command) followedBy(args []string) []string {
	words := c.words()
	isDelve := func(word string) bool { return filepath.Base(word) == "dlv" }
	if len(args) > 0 && slices.ContainsFunc(words, isDelve) && !slices.Contains(words, "--") {
		args = append([]string{"--"}, args...)
	}
	switch {
	case c.script == "":
		return slices.Concat(c.args, args)
	case len(args) == 0, strings.Contains(c.script, "$@"):
		return append([]string{"/bin/sh", "-c", c.script, "sh"}, args...)
	}
	return append([]string{"/bin/sh", "-c", c.script + ` "$@"`, "sh"}, args...)
}
