package jq

import (
	"encoding/json"
	"math/big"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/itchyny/gojq"
)

// Sizes are in bytes, roughly. They are floats so that no product overflows.
const (
	itemSize = 8
	// An object, such as a match or a level of a path, takes far more memory than an item of a list.
	objectSize = 64
)

// sizeOf counts a part each time that it occurs, as printing or comparing the value would. It stops past maxSize.
func sizeOf(value any) float64 {
	size := 0
	addSize(&size, value)
	return float64(size)
}

func addSize(size *int, value any) {
	*size += itemSize
	switch value := value.(type) {
	case string:
		*size += len(value)
	case json.Number:
		*size += len(value)
	case *big.Int:
		*size += value.BitLen() // arithmetic on these is slow long before they are large
	case []any:
		for i := 0; i < len(value) && *size <= maxSize; i++ {
			addSize(size, value[i])
		}
	case map[string]any:
		for key, field := range value {
			if *size > maxSize {
				return
			}
			*size += len(key)
			addSize(size, field)
		}
	}
}

// cost names an operation that can, in one step, build far more than it is given.
type cost int

const (
	repeating cost = iota
	joining
	splitting
	exploding
	searching
	parsing
	transposing
	formattingTime
	settingPath
	settingStreamed
	compilingPattern
	matchingAll
)

// costs foretell the size of an operation's result from its input and its argument. What has the wrong type costs nothing, and is left to gojq to refuse.
var costs = [...]func(input, argument any) float64{
	repeating: func(left, right any) float64 { return length(left)*number(right) + number(left)*length(right) },
	joining:   func(items, separator any) float64 { return float64(count(items)) * length(separator) },
	splitting: func(input, separator any) float64 {
		return float64(strings.Count(text(input), text(separator))) * itemSize
	},
	exploding: func(input, _ any) float64 { return length(input) * itemSize },
	// gojq searches a string by exploding it and what is sought.
	searching: func(input, sought any) float64 { return (length(input) + length(sought)) * itemSize / 2 },
	parsing: func(input, _ any) float64 {
		return float64(strings.Count(text(input), "{")*objectSize + (strings.Count(text(input), "[")+strings.Count(text(input), ","))*itemSize)
	},
	transposing: transposedSize,
	// A directive may ask for a width of up to 1024.
	formattingTime: func(_, format any) float64 { return float64(strings.Count(text(format), "%")) * 1024 },
	settingPath:    func(_, path any) float64 { return pathSize(path) },
	settingStreamed: func(_, event any) float64 {
		if pair := list(event); len(pair) > 0 {
			return pathSize(pair[0])
		}
		return 0
	},
	compilingPattern: func(_, pattern any) float64 { return patternSize(pattern) },
	matchingAll:      matchesSize,
}

func transposedSize(rows, _ any) float64 {
	longest := 0
	for _, row := range list(rows) {
		longest = max(longest, count(row))
	}
	return float64(count(rows)) * float64(longest) * itemSize
}

// pathSize is what it takes to set a path in an empty value: an index fills a list with nulls up to it.
func pathSize(path any) float64 {
	size := 0.0
	for _, step := range list(path) {
		size += 8*objectSize + number(step)*itemSize // each level takes frames of the stack, too
	}
	return size
}

// patternText takes the pattern from either form of the argument: "a", or ["a", "flags"].
func patternText(pattern any) string {
	if pair := list(pattern); len(pair) > 0 {
		return text(pair[0])
	}
	return text(pattern)
}

// patternSize is that of a compiled regular expression, in which x{1000} is a thousand copies of x.
func patternSize(pattern any) float64 {
	source := patternText(pattern)
	size := float64(len(source)) * 8 * objectSize
	if size > maxSize || !strings.Contains(source, "{") {
		return size
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return size
	}
	return instructions(parsed) * objectSize
}

func instructions(pattern *syntax.Regexp) float64 {
	total := 1.0
	if pattern.Op == syntax.OpLiteral {
		total = float64(len(pattern.Rune))
	}
	for _, part := range pattern.Sub {
		total += instructions(part)
	}
	return total * float64(max(pattern.Min, pattern.Max, 1))
}

// matchesSize is that of all matches: an object for each, and for each of its groups.
func matchesSize(input, pattern any) float64 {
	groups := strings.Count(patternText(pattern), "(")
	// Each group can capture all of the input. Few do, so only a part of that counts.
	size := patternSize(pattern) + float64(groups)*length(input)/16
	perMatch := (groups + 1) * objectSize
	if size > maxSize || length(input)*float64(perMatch) < maxSize {
		return size
	}
	// The flags are another argument, so this takes those that match the most.
	compiled, err := regexp.Compile("(?i)" + patternText(pattern))
	if err != nil {
		return size
	}
	return size + float64(len(compiled.FindAllStringIndex(text(input), maxSize/perMatch+1))*perMatch)
}

func text(value any) string {
	text, _ := value.(string)
	return text
}

func length(value any) float64 { return float64(len(text(value))) }

func list(value any) []any {
	items, _ := value.([]any)
	return items
}

func count(value any) int {
	fields, _ := value.(map[string]any)
	return len(list(value)) + len(fields)
}

// number is finite, and zero for all but a positive number.
func number(value any) float64 {
	if n, isNumber := gojq.ToFloat64(value); isNumber && n > 0 {
		return min(n, 2*maxSize)
	}
	return 0
}
