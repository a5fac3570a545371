package kinds

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// MissingError says that a kind is not served, but may be later.
type MissingError struct{ reason string }

func (e *MissingError) Error() string { return e.reason }

var errNoCRD = &MissingError{"waiting for its CRD to be registered"}

// UnservedError says that waiting will not bring a kind.
type UnservedError struct {
	Name Name
	// Served lists the versions in which the kind does exist.
	Served []string
	// Instead is a built-in kind of that name in another group, if there is one.
	Instead schema.GroupVersionKind
}

func (e *UnservedError) Error() string {
	if !e.Instead.Empty() {
		return fmt.Sprintf("the cluster has no such kind; write apiVersion: %s and kind: %s", e.Instead.GroupVersion(), e.Instead.Kind)
	}
	if len(e.Served) == 0 {
		return "the cluster serves this kind in no version; check the spelling of apiVersion and kind"
	}
	served := make([]string, len(e.Served))
	for i, version := range e.Served {
		served[i] = strings.TrimPrefix(e.Name.Group+"/"+version, "/")
	}
	verb := "is"
	if len(served) > 1 {
		verb = "are"
	}
	return fmt.Sprintf("version %s is not served; only %s %s served. Change the apiVersion, or install an operator that serves %[1]s",
		e.Name.Version, strings.Join(served, ", "), verb)
}

// AmbiguousError says that several groups have a kind that was named without one.
type AmbiguousError struct{ candidates []string }

func (e *AmbiguousError) Error() string {
	return "several kinds have this name; write one of " + strings.Join(e.candidates, ", ")
}

// Absent reports whether err says for certain that the cluster does not serve a kind now.
func Absent(err error) bool {
	var missing *MissingError
	var unserved *UnservedError
	return errors.As(err, &missing) || errors.As(err, &unserved)
}
