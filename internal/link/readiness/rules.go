package readiness

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:embed rules/*.star
var ruleFiles embed.FS

var operatorRules = &ruleBook{files: ruleFiles}

const (
	maxRuleSteps = 100_000
	// preludeFile holds the functions that every rule may call.
	preludeFile = "rules/prelude.star"
	// anyKind names the function for the kinds of a group that have none of their own.
	anyKind = "any_kind"
)

// ruleBook holds the rules for particular operators: rules/GROUP.star has a function for each kind,
// and also serves the groups below GROUP. A file is compiled when it is first needed.
type ruleBook struct {
	files fs.FS

	mu     sync.Mutex
	loaded map[string]starlark.StringDict
}

// judge reports false if no rule has an opinion. A rule that cannot read an object gives Unknown,
// since the generic rules are known to misjudge its kind.
func (b *ruleBook) judge(kind schema.GroupKind, root fields) (Result, bool) {
	rule, err := b.find(kind)
	var returned starlark.Value = starlark.None
	if rule != nil {
		returned, err = starlark.Call(newThread(), rule, starlark.Tuple{node{root}}, nil)
	}
	if err == nil && returned == starlark.None {
		return Result{}, false
	}
	ruled, ok := returned.(ruling)
	if err == nil && !ok {
		err = fmt.Errorf("it returned a %s", returned.Type())
	}
	if err != nil {
		return verdict(Unknown, fmt.Sprintf("the rule for %s cannot read this status: %v; %s", kind, err, settleIt)), true
	}

	result, empty := Result(ruled), blank(root["status"])
	switch cause := pause(root); {
	case result.Verdict == Ready && empty: // Ready once applied, so there is nothing to pause.
	case cause != "" && (result.Verdict == Ready || result.Verdict == Waiting):
		return verdict(Waiting, cause).doubting(Paused), true
	case result.Verdict == Waiting && empty:
		return verdict(Waiting, noStatusYet), true
	}
	return result, true
}

func (b *ruleBook) find(kind schema.GroupKind) (starlark.Value, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for group := kind.Group; strings.Contains(group, "."); _, group, _ = strings.Cut(group, ".") {
		path := "rules/" + group + ".star"
		if _, err := fs.Stat(b.files, path); err != nil {
			continue
		}
		globals, err := b.load(path)
		if err != nil {
			return nil, err
		}
		for _, name := range []string{kind.Kind, anyKind} {
			if rule, found := globals[name]; found && !strings.HasPrefix(name, "_") {
				return rule, nil
			}
		}
	}
	return nil, nil
}

func (b *ruleBook) load(path string) (starlark.StringDict, error) {
	if globals, found := b.loaded[path]; found {
		return globals, nil
	}
	predeclared := ruleBuiltins()
	if path != preludeFile {
		prelude, err := b.load(preludeFile)
		if err != nil {
			return nil, err
		}
		maps.Copy(predeclared, prelude)
	}
	source, err := fs.ReadFile(b.files, path)
	if err != nil {
		return nil, err
	}
	// The globals come back frozen, so calls can share them.
	globals, err := starlark.ExecFileOptions(&syntax.FileOptions{}, newThread(), path, source, predeclared)
	if err != nil {
		return nil, err
	}
	if b.loaded == nil {
		b.loaded = map[string]starlark.StringDict{}
	}
	b.loaded[path] = globals
	return globals, nil
}

func newThread() *starlark.Thread {
	thread := &starlark.Thread{Print: func(*starlark.Thread, string) {}}
	thread.SetMaxExecutionSteps(maxRuleSteps)
	return thread
}
