package e2e

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/internal/testenv"
)

// tilt is a running `tilt ci` or `tilt up`.
type tilt struct {
	*testenv.Process
	project *project
	port    string
	client  dynamic.Interface
}

// command runs one of Tilt's commands, such as trigger or disable, against this Tilt.
func (t *tilt) command(name string, args ...string) {
	t.project.t.Helper()
	t.project.start("tilt", append([]string{name, "--port", t.port}, args...)...).Succeeds()
}

// failsWith waits for Tilt to fail, and returns the end of a row's log. Other rows may go on printing after it.
func (t *tilt) failsWith(row string, lines int) string {
	t.project.t.Helper()
	var log []string
	for line := range strings.Lines(t.Fails().Output()) {
		// Tilt shortens a long name.
		name, _, prefixed := strings.Cut(strings.TrimSpace(line), " │")
		if start, shortened := strings.CutSuffix(name, "…"); prefixed && (name == row || shortened && strings.HasPrefix(row, start)) {
			log = append(log, line)
		}
	}
	return strings.Join(log[max(0, len(log)-lines):], "")
}

// list returns Tilt's objects of one resource, or none while its API is not up.
func (t *tilt) list(plural string) []unstructured.Unstructured {
	if t.client == nil {
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
			&clientcmd.ClientConfigLoadingRules{ExplicitPath: filepath.Join(filepath.Dir(t.project.dir), "tilt", "config")},
			&clientcmd.ConfigOverrides{CurrentContext: "tilt-" + t.port}).ClientConfig()
		if err != nil {
			return nil
		}
		config.QPS = -1
		t.client = dynamic.NewForConfigOrDie(config)
	}
	list, err := t.resource(plural).List(context.Background(), metav1.ListOptions{})
	if err != nil {
		t.client = nil // Tilt may have been half way through writing its file
		return nil
	}
	return list.Items
}

func (t *tilt) resource(plural string) dynamic.ResourceInterface {
	return t.client.Resource(schema.GroupVersionResource{Group: "tilt.dev", Version: "v1alpha1", Resource: plural})
}

// click presses a button as Tilt's web page does, with the form's defaults but for typed.
func (t *tilt) click(name string, typed map[string]string) {
	t.project.t.Helper()
	button, err := t.resource("uibuttons").Get(context.Background(), name, metav1.GetOptions{})
	require.NoError(t.project.t, err)
	var inputs []any
	declared, _, _ := unstructured.NestedSlice(button.Object, "spec", "inputs")
	for _, item := range declared {
		input := item.(map[string]any)
		value := cmp.Or(typed[text(input, "name")], text(input, "text", "defaultValue"))
		inputs = append(inputs, map[string]any{"name": input["name"], "text": map[string]any{"value": value}})
	}
	button.Object["status"] = map[string]any{"lastClickedAt": time.Now().UTC().Format(metav1.RFC3339Micro), "inputs": inputs}
	_, err = t.resource("uibuttons").UpdateStatus(context.Background(), button, metav1.UpdateOptions{})
	require.NoError(t.project.t, err)
}

func (t *tilt) row(name string) map[string]any {
	rows := t.list("uiresources")
	if i := slices.IndexFunc(rows, func(row unstructured.Unstructured) bool { return row.GetName() == name }); i >= 0 {
		return rows[i].Object
	}
	return nil
}

const (
	green   = "green"
	pending = "pending"
	red     = "red"
)

// colour is the one in which Tilt shows a row.
func (t *tilt) colour(name string) string {
	row := t.row(name)
	update, runtime := text(row, "status", "updateStatus"), text(row, "status", "runtimeStatus")
	switch {
	case update == "error" || runtime == "error" && update != "in_progress" && update != "pending":
		return red
	case (update == "ok" || update == "not_applicable") && (runtime == "ok" || runtime == "not_applicable"):
		return green
	}
	return pending
}

func (t *tilt) await(name, colour string) {
	t.project.t.Helper()
	reached := false
	defer func() {
		if !reached {
			t.project.t.Logf("Tilt's status of %s: %v", name, t.row(name)["status"])
		}
	}()
	testenv.Until(t.project.t, name+" is "+colour, func() bool {
		require.False(t.project.t, t.Exited(), "Tilt has exited")
		reached = t.colour(name) == colour
		return reached
	})
}

// clientPID is that of the process behind a row.
func (t *tilt) clientPID(name string) int {
	pid, _, _ := unstructured.NestedInt64(t.row(name), "status", "localResourceInfo", "pid")
	return int(pid)
}

// awaitRestart does something that makes Tilt start a row's process again, and waits for the new one.
func (t *tilt) awaitRestart(name string, cause func()) {
	t.project.t.Helper()
	before := t.clientPID(name)
	cause()
	testenv.Until(t.project.t, name+" has a new process", func() bool {
		now := t.clientPID(name)
		return now != before && now != 0
	})
}

func text(object map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(object, path...)
	return value
}
