package apply

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/fields"
)

// This file deals with YAML that `kubectl apply` accepts, and a server-side apply does not. The server's refusal says where it is,
// so no schema is needed.

var (
	unknownField = regexp.MustCompile(`(?m)(?:^\s+|\): )(\..*): field not declared in schema$`)
	repeatedKey  = regexp.MustCompile(`(?m)(?:^\s+|\): )(\..*): duplicate entries for key (\[.*\])$`)
	listPosition = regexp.MustCompile(`\[\d+\]`)
)

func isAboutOurObject(refusal error) bool {
	return strings.Contains(refusal.Error(), "failed to create typed patch object")
}

func (w *write) dropUnknownFields(refusal error) (dropped bool) {
	if !w.DropUnknown || !isAboutOurObject(refusal) {
		return false
	}
	for _, match := range unknownField.FindAllStringSubmatch(refusal.Error(), -1) {
		for _, path := range w.findAll(match[1]) {
			fields.Remove(w.object, path)
			dropped = true
		}
		name := match[1]
		if w.isSecret() {
			name = "a field" // it may be a key at the wrong depth
		}
		w.Once(fmt.Sprintf("warning: %s: %s is not in its schema, and is left out", w.Ref, name))
	}
	return dropped
}

// findAll returns the places in the object that a path names. There are several if it leads through an item whose key is repeated.
func (w *write) findAll(text string) []fieldpath.Path {
	if path, rest := fields.Find(w.object, text); rest == "" {
		return []fieldpath.Path{path}
	}
	var found []fieldpath.Path
	fields.Walk(w.object, nil, func(path fieldpath.Path, _ any) {
		if listPosition.ReplaceAllString(path.String(), "") == anyItem.ReplaceAllString(text, "") {
			found = append(found, path)
		}
	})
	return found
}

var anyItem = regexp.MustCompile(`\[[^\]]*\]`)

// dropNullsOverValues has a null remove the field, as it does in kubectl's patch.
func (w *write) dropNullsOverValues() {
	if manifest.BuiltIn(w.Ref.Group) {
		return
	}
	fields.Walk(w.object, nil, func(path fieldpath.Path, value any) {
		inList := slices.ContainsFunc(path, func(element fieldpath.PathElement) bool { return element.Index != nil })
		if value == nil && !inList && fields.Name(path, 0) != "metadata" && fields.Has(w.live.Object, path) {
			fields.Remove(w.object, path)
		}
	})
}

// dropRefusedNulls leaves the nulls that the schema allows.
func (w *write) dropRefusedNulls(refusal error) (dropped bool) {
	refused := sets.New[string]()
	for _, cause := range causesOf(refusal) {
		if strings.Contains(cause.Message, `"null"`) {
			refused.Insert("." + listPosition.ReplaceAllString(cause.Field, ""))
		}
	}
	fields.Walk(w.object, nil, func(path fieldpath.Path, value any) {
		if value == nil && refused.Has(listPosition.ReplaceAllString(path.String(), "")) {
			fields.Remove(w.object, path)
			dropped = true
		}
	})
	return dropped
}

func (w *write) noteRepeats(refusal error) (noted bool) {
	if !isAboutOurObject(refusal) {
		return false
	}
	for _, match := range repeatedKey.FindAllStringSubmatch(refusal.Error(), -1) {
		list, rest := fields.Find(w.object, match[1])
		key, length := fields.Item(match[2])
		item := slices.Concat(list, fieldpath.Path{key})
		if rest == "" && length > 0 && !slices.ContainsFunc(w.repeats, item.Equals) {
			w.repeats = append(w.repeats, item)
			noted = true
		}
	}
	return noted
}
