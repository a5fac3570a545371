package teardown

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// report ends the log with all that was kept, and with the commands that delete what was meant to go.
// waiting holds the inventories that stay for the sake of that.
func (p *pass) report(ctx context.Context, kept []plan.Kept, waiting []inventory.Inventory) {
	var unfinished []plan.Object
	var spent []inventory.Inventory
	for _, one := range kept {
		p.logf("keeping %s: %s", one.Ref, one.Reason)
		if !one.Unfinished() {
			continue
		}
		unfinished = append(unfinished, one.Object)
		spent = append(spent, one.Claimants...)
		if i := slices.IndexFunc(waiting, func(record inventory.Inventory) bool { return record.Owner.Row == one.Group }); i >= 0 {
			spent = append(spent, waiting[i])
		}
	}
	if len(unfinished) == 0 {
		return
	}
	for _, record := range spent {
		ref := manifest.Ref{Kind: cluster.ConfigMaps.Kind, Namespace: record.Home, Name: record.Name()}
		if !slices.ContainsFunc(unfinished, func(object plan.Object) bool { return object.Ref == ref }) {
			unfinished = append(unfinished, plan.Object{Ref: ref, Level: unfinished[0].Level})
		}
	}
	heading := "If nobody needs these any more, this finishes the job:"
	if slices.ContainsFunc(unfinished, func(object plan.Object) bool { return object.Ref.GroupKind() == manifest.CRDKind }) {
		heading = "If nobody needs these any more, this finishes the job. Deleting a CRD deletes all its instances, and waits for their finalizers, so delete those instances first, while their operator runs:"
	}
	p.logf("%s", heading)
	for _, round := range plan.Order(unfinished) {
		for _, command := range p.deleteCommands(ctx, round.Objects) {
			p.logf("  %s", command)
		}
	}
}

// deleteCommands returns one for each namespace.
func (p *pass) deleteCommands(ctx context.Context, objects []plan.Object) []string {
	names := map[string][]string{}
	for _, object := range objects {
		resource := strings.TrimSuffix(object.Ref.Kind+"."+object.Ref.Group, ".")
		if kind, err := p.resolve(ctx, object.Ref.GroupKind()); err == nil {
			resource = resourceName(kind.Resource)
		}
		names[object.Ref.Namespace] = append(names[object.Ref.Namespace], fmt.Sprint(resource, "/", object.Ref.Name))
	}
	var commands []string
	for _, namespace := range slices.Sorted(maps.Keys(names)) {
		commands = append(commands, p.kubectl(slices.Concat([]string{"delete"}, names[namespace], namespaceFlag(namespace), []string{"--ignore-not-found"})...))
	}
	return commands
}

func resourceName(resource cluster.Resource) string {
	return strings.TrimSuffix(resource.Plural+"."+resource.Group, ".")
}

func namespaceFlag(namespace string) []string {
	if namespace == "" {
		return nil
	}
	return []string{"-n", namespace}
}

var plainWord = regexp.MustCompile(`^[\w./:@-][\w./:@=-]*$`)

// kubectl returns a command line to paste into a POSIX shell.
func (p *pass) kubectl(args ...string) string {
	words := slices.Concat([]string{"kubectl"}, args, p.KubectlFlags)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
