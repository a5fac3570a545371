// Package detector is a stand-in for node-problem-detector, whose pods cannot run in the sandbox.
// It runs a custom plugin on the host, once for each node, and publishes the result as the detector would.
package detector

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/nodereadiness/nodecondition"
)

// heartbeat is the real detector's.
const heartbeat = 5 * time.Minute

// Monitor is what the stand-in reads of a custom plugin monitor's configuration.
type Monitor struct {
	PluginConfig struct {
		Timeout         metav1.Duration `json:"timeout"`
		MaxOutputLength int             `json:"max_output_length"`
	} `json:"pluginConfig"`
	// Conditions give the reason and message of a check that passes.
	Conditions []corev1.NodeCondition `json:"conditions"`
	Rules      []struct {
		Condition corev1.NodeConditionType `json:"condition"`
		Reason    string                   `json:"reason"`
		Args      []string                 `json:"args"`
	} `json:"rules"`
}

// ReadMonitor takes a file of one rule and its condition.
func ReadMonitor(path string) (Monitor, error) {
	var m Monitor
	text, err := os.ReadFile(path)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(text, &m); err != nil {
		return m, fmt.Errorf("%s: %w", path, err)
	}
	if len(m.Rules) != 1 || len(m.Conditions) != 1 || m.Rules[0].Condition != m.Conditions[0].Type {
		return m, fmt.Errorf("%s: the stand-in takes one rule, and the one condition that it names", path)
	}
	return m, nil
}

// Detector stands in on the nodes that match a selector.
type Detector struct {
	Monitor Monitor
	// Command replaces the rule's path, and comes before its arguments.
	Command  []string
	Selector string
	Interval time.Duration
	Out      io.Writer
}

// Run checks every node at each interval, as the real ones do, until ctx ends.
func (d Detector) Run(ctx context.Context, config *rest.Config) error {
	if _, err := labels.Parse(d.Selector); err != nil {
		return fmt.Errorf("the node selector %q: %w", d.Selector, err)
	}
	config = rest.CopyConfig(config)
	config.QPS = -1
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	fmt.Fprintf(d.Out, "[simulated] node-problem-detector: running %s on the host, for the nodes that match %q\n", d.Command[0], d.Selector)
	var lastProblem string
	for ticks := time.Tick(d.Interval); ; {
		problem := ""
		if err := d.round(ctx, core.Nodes()); err != nil && ctx.Err() == nil {
			problem = err.Error() + "\n"
		}
		if problem != lastProblem {
			lastProblem = problem
			fmt.Fprint(d.Out, problem)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

func (d Detector) round(ctx context.Context, client corev1client.NodeInterface) error {
	nodes, err := client.List(ctx, metav1.ListOptions{LabelSelector: d.Selector})
	if err != nil {
		return fmt.Errorf("listing the nodes: %w", err)
	}
	for _, node := range nodes.Items {
		found, details := d.check(ctx, node.Name)
		written, publishErr := nodecondition.Publish(ctx, client, node.Name, found, heartbeat)
		err = errors.Join(err, publishErr)
		if written {
			fmt.Fprintf(d.Out, "%snode %s: %s=%s: %s\n", details, node.Name, found.Type, found.Status, found.Message)
		}
	}
	return err
}

func (d Detector) check(ctx context.Context, node string) (found corev1.NodeCondition, details []byte) {
	limits, rule := d.Monitor.PluginConfig, d.Monitor.Rules[0]
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(limits.Timeout.Duration, 5*time.Second))
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, d.Command[0], slices.Concat(d.Command[1:], rule.Args)...)
	cmd.Env = append(os.Environ(), "NODE_NAME="+node)
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	output = bytes.TrimSpace(output)
	message := string(output[:min(len(output), cmp.Or(limits.MaxOutputLength, 80))])

	found = d.Monitor.Conditions[0]
	switch {
	case err == nil:
		found.Status = corev1.ConditionFalse
	case cmd.ProcessState.ExitCode() == 1:
		found.Status = corev1.ConditionTrue
		found.Reason = rule.Reason
		found.Message = message
	default:
		found.Status = corev1.ConditionUnknown
		found.Message = cmp.Or(message, err.Error())
	}
	return found, stderr.Bytes()
}
