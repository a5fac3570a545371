package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	apiVersionPattern = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9.-]*/)?[A-Za-z0-9][A-Za-z0-9-]*$`)
	// runOn finds a value that has swallowed what follows it, through a wrong indentation or a missing comma or quote.
	runOn = regexp.MustCompile(`[\s:,"']`)
)

// checkIdentity refuses what the accessors of Unstructured would silently read as empty. It also keeps the
// rest of a Secret out of its kind and name, which every message about it shows.
func checkIdentity(fields map[string]any) error {
	kind, _ := fields["kind"].(string)
	if kind == "" {
		return errors.New(`the object has no kind; add a "kind:" line, or remove a stray "---" above it`)
	}
	if runOn.MatchString(kind) {
		return errors.New("the object's kind is more than one word; check the indentation, commas and quotes after it")
	}
	mayBeSecret := strings.EqualFold(kind, SecretKind.Kind) || fields["stringData"] != nil
	quote := func(text string) string {
		if mayBeSecret {
			return "…"
		}
		return strconv.Quote(text)
	}
	apiVersion, _ := fields["apiVersion"].(string)
	if apiVersion == "" {
		return fmt.Errorf(`the %s has no apiVersion; add an "apiVersion:" line`, kind)
	}
	if !apiVersionPattern.MatchString(apiVersion) {
		return fmt.Errorf("the %s has apiVersion %s, which is malformed; write it as group/version, or v1", kind, quote(apiVersion))
	}
	metadata, isMap := fields["metadata"].(map[string]any)
	if !isMap && fields["metadata"] != nil {
		return fmt.Errorf("the metadata of the %s is not a map; check its indentation", kind)
	}
	for _, key := range []string{"name", "namespace"} {
		if !isTextOrNull(metadata[key]) {
			return fmt.Errorf("metadata.%s of the %s is not a string; put it in quotes", key, kind)
		}
		if text, _ := metadata[key].(string); mayBeSecret && runOn.MatchString(text) {
			return fmt.Errorf("metadata.%s of the %s is more than one word; check the indentation, commas and quotes after it", key, kind)
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		pairs, isMap := metadata[key].(map[string]any)
		if !isMap && metadata[key] != nil {
			return fmt.Errorf("metadata.%s of the %s is not a map; write it as key: value lines", key, kind)
		}
		for name, value := range pairs {
			if !isTextOrNull(value) {
				return fmt.Errorf("metadata.%s[%s] of the %s is not a string; put its value in quotes", key, quote(name), kind)
			}
		}
	}
	return nil
}

func isTextOrNull(value any) bool {
	_, isText := value.(string)
	return isText || value == nil
}
