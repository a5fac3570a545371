package rules

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/language"
)

// Compile makes a rule of a document of one of Kinds, which decode reads into that kind's type.
func Compile(kind string, decode func(into any) error, access Access) (*Rule, error) {
	base, isTwin := strings.CutPrefix(kind, cluster)
	c := &compiler{rule: &Rule{Kind: base}, access: access, namespaced: !isTwin && base != Metric}
	var err error
	switch base {
	case Logs:
		err = compileAs(decode, c.logs)
	case PortForward:
		err = compileAs(decode, c.forwards)
	case ResourceUsage:
		err = compileAs(decode, c.usages)
	default:
		err = compileAs(decode, c.metric)
	}
	if err := cmp.Or(err, errors.Join(c.problems...)); err != nil {
		return nil, err
	}
	return c.rule, nil
}

// compileAs reads a twin as its namespaced kind, which has the same fields.
func compileAs[T any](decode func(any) error, compile func(T)) error {
	var document T
	err := decode(&document)
	if err == nil {
		compile(document)
	}
	return err
}

type compiler struct {
	rule       *Rule
	access     Access
	namespaced bool
	problems   []error
}

func (c *compiler) note(err error) { c.problems = append(c.problems, err) }

func (c *compiler) refuse(field, format string, args ...any) {
	c.note(errors.New(field + ": " + fmt.Sprintf(format, args...)))
}

func (c *compiler) scope(meta metav1.ObjectMeta, selector *v1alpha1.PodSelector) {
	c.rule.Name = meta.Name
	if selector != nil {
		c.rule.Selector = *selector
	}
	if !c.namespaced {
		return
	}
	c.rule.Namespace = cmp.Or(meta.Namespace, metav1.NamespaceDefault)
	if meta.Name == "" {
		c.refuse("metadata.name", "the name of the pod is required")
	}
	if selector != nil {
		c.refuse("spec.selector", "%[1]s is for the pod of its own name; use Cluster%[1]s to select pods", c.rule.Kind)
	}
}

func (c *compiler) logs(document v1alpha1.Logs) {
	c.scope(document.ObjectMeta, document.Spec.Selector)
	for i, written := range document.Spec.Logs {
		field := fmt.Sprintf("spec.logs[%d].", i)
		if written.LogsFile == "" && written.PreviousLogsFile == "" {
			c.refuse(field+"logsFile", "the path of a file is required")
		}
		log, logErr := c.access.file(field+"logsFile", written.LogsFile)
		previous, previousErr := c.access.file(field+"previousLogsFile", written.PreviousLogsFile)
		c.note(errors.Join(logErr, previousErr))
		c.rule.Entries = append(c.rule.Entries, Entry{Keys: written.Containers, Log: log, PreviousLog: previous})
	}
}

// NoShell is why Exec, Attach and a forward's command are not supported.
const NoShell = "it would hand out a shell on this machine; for real ones, use crdlink-sandbox --pods=real"

func (c *compiler) forwards(document v1alpha1.PortForward) {
	c.scope(document.ObjectMeta, document.Spec.Selector)
	if document.Spec.Forwards == nil {
		c.refuse("spec.forwards", "a list is required")
	}
	for i, written := range document.Spec.Forwards {
		field := fmt.Sprintf("spec.forwards[%d].", i)
		switch target := written.Target; {
		case len(written.Command) > 0:
			c.rule.Warnings = append(c.rule.Warnings, field+"command: the entry is left out, because "+NoShell)
		case target == nil || target.Address == "" || target.Port < 0 || target.Port > math.MaxUint16:
			c.refuse(field+"target", "an address, and a port from 0 to 65535, are required")
		default:
			entry := Entry{Target: net.JoinHostPort(target.Address, fmt.Sprint(target.Port))}
			for _, port := range written.Ports {
				entry.Keys = append(entry.Keys, fmt.Sprint(port))
			}
			c.note(c.access.checkAddress(field+"target", entry.Target))
			c.rule.Entries = append(c.rule.Entries, entry)
		}
	}
}

func (c *compiler) usages(document v1alpha1.ResourceUsage) {
	c.scope(document.ObjectMeta, document.Spec.Selector)
	for i, written := range document.Spec.Usages {
		entry := Entry{Keys: written.Containers, Usage: map[string]Amount{}}
		for _, resource := range slices.Sorted(maps.Keys(written.Usage)) {
			if resource != "cpu" && resource != "memory" && !strings.Contains(resource, "/") {
				c.rule.Warnings = append(c.rule.Warnings, fmt.Sprintf("spec.usages[%d].usage.%s: kubectl top and autoscalers read only cpu and memory", i, resource))
			}
			switch amount := written.Usage[resource]; {
			case amount.Value != nil:
				entry.Usage[resource] = Amount{Value: language.Float(*amount.Value)}
			case amount.Expression != "":
				expression, err := language.CompileUsage(fmt.Sprintf("spec.usages[%d].usage.%s.expression", i, resource), amount.Expression)
				c.note(err)
				entry.Usage[resource] = Amount{Expression: expression}
			}
		}
		c.rule.Entries = append(c.rule.Entries, entry)
	}
}
