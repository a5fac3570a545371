package manifest

import (
	"cmp"
	"fmt"
	"regexp"

	// Only v3 shows an alias before it is expanded.
	yamlnode "go.yaml.in/yaml/v3"
)

const (
	// maxAliasBytes bounds what aliases add to one input.
	maxAliasBytes = 16 << 20
	// maxAliasRatio bounds it by the input's size too, so that many small files cannot add up.
	maxAliasRatio = 1000
	// valueBytes is what a value counts for, beside its text.
	valueBytes = 64
)

var (
	anchorMark = regexp.MustCompile(`&[\w-]`)
	aliasMark  = regexp.MustCompile(`\*[\w-]`)
)

// aliasBudget measures aliases before they are expanded. The decoder's own guard starts afresh with each document, and ignores the length of text.
type aliasBudget struct {
	limit, used int
}

func newAliasBudget(input []byte) aliasBudget {
	return aliasBudget{limit: min(maxAliasBytes, maxAliasRatio*len(input))}
}

func (b *aliasBudget) charge(d document) error {
	// Most documents need no second parse.
	if !anchorMark.Match(d.text) || !aliasMark.Match(d.text) {
		return nil
	}
	var root yamlnode.Node
	if err := yamlnode.Unmarshal(d.text, &root); err != nil {
		return d.syntaxError(cmp.Or(parseOnly(d.text), err))
	}
	if alias := b.firstExcess(&root, map[*yamlnode.Node]int{}); alias != nil {
		return fmt.Errorf("%s: its aliases expand past the limit of %d MiB, or %d times the input's size; write the values out, or split it",
			Origin{d.origin.Source, d.firstLine + alias.Line - 1}, maxAliasBytes>>20, maxAliasRatio)
	}
	return nil
}

// firstExcess returns the alias that goes over the limit, if any. It notes the expanded size of each node that it has left.
func (b *aliasBudget) firstExcess(node *yamlnode.Node, sizes map[*yamlnode.Node]int) *yamlnode.Node {
	size := valueBytes + len(node.Value)
	if node.Alias != nil {
		// An anchor that holds itself has no size yet, and the decoder refuses it.
		size = sizes[node.Alias]
		b.used += size
		if b.used > b.limit {
			return node
		}
	}
	for _, child := range node.Content {
		if alias := b.firstExcess(child, sizes); alias != nil {
			return alias
		}
		size += sizes[child]
	}
	sizes[node] = size
	return nil
}
