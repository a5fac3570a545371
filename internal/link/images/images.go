// Package images replaces references to container images in objects of any kind.
package images

import (
	"fmt"
	"strings"

	"github.com/distribution/reference"
)

// Rule replaces the references to one image.
type Rule struct {
	name reference.Named
	// tag, if set, is the only one that matches.
	tag   string
	built string
}

// NewRule returns the rule that turns references to selector into built. A selector without a tag matches every tag.
func NewRule(selector, built string) (Rule, error) {
	name, err := reference.ParseNormalizedNamed(selector)
	if err != nil {
		return Rule{}, fmt.Errorf("%q is not an image name: %w", selector, err)
	}
	return Rule{name, tagOf(name), built}, nil
}

// Replace rewrites obj in place, and returns the number of references that it replaced.
//
// No schema says where a custom resource keeps an image. A name with a slash is taken for one wherever it stands alone. A name
// such as "app" could be anything, so it counts only where the field, variable or flag has "image" in its name.
func (r Rule) Replace(obj map[string]any) int {
	count := 0
	for key, value := range obj {
		if key != "metadata" && key != "apiVersion" {
			obj[key] = r.replaceIn(value, isImageKey(key), &count)
		}
	}
	return count
}

func (r Rule) replaceIn(value any, expected bool, count *int) any {
	switch value := value.(type) {
	case string:
		prefix, text := "", value
		if flag, argument, found := strings.Cut(value, "="); found {
			prefix = flag + "="
			text = argument
			expected = isImageKey(flag)
		}
		if (expected || strings.Contains(text, "/")) && r.matches(text) {
			*count++
			return prefix + r.built
		}
	case []any:
		for i, item := range value {
			flag, _ := value[max(i-1, 0)].(string)
			value[i] = r.replaceIn(item, expected || strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") && isImageKey(flag), count)
		}
	case map[string]any:
		if r.replaceSplit(value, expected) {
			*count++
			return value
		}
		variable, _ := value["name"].(string)
		for key, inner := range value {
			// Below "images", each key names a component; a plain "name" there labels the entry.
			value[key] = r.replaceIn(inner, isImageKey(key) || key == "value" && isImageKey(variable) || expected && key != "name" && key != "tag", count)
		}
	}
	return value
}

// replaceSplit handles a reference that is spread over fields, as in {registry, repository, tag}.
func (r Rule) replaceSplit(fields map[string]any, expected bool) bool {
	tag, hasTag := fields["tag"]
	for _, key := range []string{"repository", "repo", "image", "name"} {
		name, _ := fields[key].(string)
		isSplit := key == "image" && hasTag || expected && (hasTag || strings.HasPrefix(key, "repo"))
		registry, _ := fields["registry"].(string)
		whole := strings.TrimPrefix(registry+"/"+name, "/")
		if r.tag != "" {
			whole += ":" + fmt.Sprint(tag)
		}
		if name == "" || !isSplit || !r.matches(whole) {
			continue
		}
		built, err := reference.ParseNormalizedNamed(r.built)
		if err != nil {
			return false
		}
		fields[key], fields["tag"] = reference.FamiliarName(built), tagOf(built)
		if registry != "" {
			fields["registry"], fields[key] = reference.Domain(built), reference.Path(built)
		}
		return true
	}
	return false
}

func (r Rule) matches(text string) bool {
	if len(text) > 512 {
		return false
	}
	name, err := reference.ParseNormalizedNamed(text)
	return err == nil && name.Name() == r.name.Name() && (r.tag == "" || r.tag == tagOf(name))
}

func isImageKey(key string) bool {
	key = strings.ToLower(key)
	return strings.Contains(key, "image") && !strings.Contains(key, "pull")
}

func tagOf(name reference.Named) string {
	if tagged, ok := name.(reference.Tagged); ok {
		return tagged.Tag()
	}
	return ""
}
