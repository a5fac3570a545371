package down

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"go.starlark.net/syntax"
	"k8s.io/apimachinery/pkg/util/sets"
)

// usage is what some Starlark does that bears on a teardown. Each string names a file that does it.
type usage struct {
	// tellsDown is set if it can tell `tilt down` from `tilt alpha tiltfile-result`, and actsOnDown if it may then do more than leave things out.
	tellsDown, actsOnDown string
	// callsLocal is set if it runs commands, and hasDownHook if it may run one only on the way down.
	callsLocal, hasDownHook string
	// selects is set if it chooses the enabled resources, and selectsOnDown if that choice may hang on the subcommand.
	selects, selectsOnDown string
	// setsTimeout is set if it changes how long Tilt lets a delete command run.
	setsTimeout string
	// loads holds the argument of each load and include, which is empty if it is not a literal.
	loads []string
	// loadsMore is set if it loads what only Tilt can find.
	loadsMore bool
}

func (u *usage) add(other usage) {
	u.tellsDown = cmp.Or(u.tellsDown, other.tellsDown)
	u.actsOnDown = cmp.Or(u.actsOnDown, other.actsOnDown)
	u.callsLocal = cmp.Or(u.callsLocal, other.callsLocal)
	u.selects = cmp.Or(u.selects, other.selects)
	u.setsTimeout = cmp.Or(u.setsTimeout, other.setsTimeout)
	u.loadsMore = u.loadsMore || other.loadsMore
}

// usageOf reads a Tiltfile, and then the other files that Tilt watches, each along with what it loads. It passes over the folder of our extension.
func usageOf(tiltfile string, watched []string, extension string) usage {
	extension = realPath(extension)
	main := usageOfTree(tiltfile, extension)
	trees := []usage{main}
	for _, path := range watched {
		if filepath.Ext(path) != ".py" { // a script that is only read parses as Starlark too
			trees = append(trees, usageOfTree(path, extension))
		}
	}
	// Many an extension tests for `tilt down` on its own account, which has no bearing on what another file does.
	var whole usage
	for _, tree := range trees {
		whole.add(tree)
		if main.tellsDown != "" || tree.tellsDown != "" {
			whole.selectsOnDown = cmp.Or(whole.selectsOnDown, tree.selects)
		}
		if tree.callsLocal != "" {
			whole.hasDownHook = cmp.Or(whole.hasDownHook, main.actsOnDown, tree.actsOnDown)
		}
	}
	return whole
}

func usageOfTree(root, extension string) usage {
	var tree usage
	seen := sets.New[string]()
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		path := realPath(queue[0])
		if seen.Has(path) || filepath.Dir(path) == extension {
			continue
		}
		seen.Insert(path)
		text, _ := os.ReadFile(path) // Tilt reports one that is missing
		file := parseUsage(path, text)
		tree.add(file)
		for _, loaded := range file.loads {
			name, isExtension := strings.CutPrefix(loaded, "ext://")
			switch {
			case loaded == "", isExtension && !isOurExtension(name, extension):
				tree.loadsMore = true
			case isExtension:
			case filepath.IsAbs(loaded):
				queue = append(queue, loaded)
			default:
				queue = append(queue, filepath.Join(filepath.Dir(queue[0]), loaded))
			}
		}
	}
	return tree
}

// isOurExtension holds for the crdlink extension, and for those that ship beside it.
func isOurExtension(name, extension string) bool {
	_, missing := os.Stat(filepath.Join(extension, "..", name, "Tiltfile"))
	return name == filepath.Base(extension) || missing == nil && filepath.Base(filepath.Dir(extension)) == "extensions"
}

func realPath(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}

// parseUsage finds nothing in what is not Starlark.
func parseUsage(path string, text []byte) usage {
	var u usage
	file, err := new(syntax.FileOptions).Parse(path, string(text), 0)
	if err != nil {
		return u
	}
	harmless := sets.New[syntax.Node]()
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.IfStmt:
			if onlyLeavesOut(node) {
				u.tellsDown = path
				harmless.Insert(node.Cond)
			}
		case *syntax.BinaryExpr:
			return !harmless.Has(node) && !isTestForUp(node)
		case *syntax.LoadStmt:
			u.loads = append(u.loads, node.ModuleName())
		case *syntax.CallExpr:
			if name := nameOf(node.Fn); len(node.Args) > 0 && (name == "include" || name == "load_dynamic") {
				u.loads = append(u.loads, stringOf(node.Args[0]))
			}
		case *syntax.DotExpr:
			u.addAttribute(path, node.Name.Name)
		case *syntax.Literal:
			u.addAttribute(path, stringOf(node)) // as given to getattr
		case *syntax.Ident:
			u.addName(path, node.Name)
		}
		return true
	})
	return u
}

func (u *usage) addAttribute(path, name string) {
	switch name {
	case "argv", "tilt_subcommand":
		u.tellsDown, u.actsOnDown = path, path
	case "set_enabled_resources", "clear_enabled_resources":
		u.selects = path
	}
}

func (u *usage) addName(path, name string) {
	switch name {
	case "local":
		u.callsLocal = path
	case "k8s_upsert_timeout_secs":
		u.setsTimeout = path
	}
}
