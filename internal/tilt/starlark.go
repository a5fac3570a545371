package tilt

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/syntax"
	"k8s.io/apimachinery/pkg/util/sets"
)

// usage is what some Starlark does that bears on a teardown. Each string names a file that does it.
type usage struct {
	// tellsDown is set if it could tell `tilt down` from `tilt alpha tiltfile-result`.
	tellsDown string
	// selects is set if it chooses the enabled resources, and selectsOnDown if that choice may hang on the subcommand.
	selects, selectsOnDown string
	// setsDownPolicy is set if it spells out the annotation that keeps an object.
	setsDownPolicy string
	// setsTimeout is set if it changes how long Tilt lets a delete command run.
	setsTimeout string
	// loads holds the argument of each load and include, which is empty if it is not a literal.
	loads []string
	// loadsMore is set if it loads what only Tilt can find.
	loadsMore bool
}

func (u *usage) add(other usage) {
	u.tellsDown = cmp.Or(u.tellsDown, other.tellsDown)
	u.selects = cmp.Or(u.selects, other.selects)
	u.setsDownPolicy = cmp.Or(u.setsDownPolicy, other.setsDownPolicy)
	u.setsTimeout = cmp.Or(u.setsTimeout, other.setsTimeout)
	u.loadsMore = u.loadsMore || other.loadsMore
}

// usageOf reads a Tiltfile, and then others, each along with what it loads. extension is the folder of ours, which is passed over with its siblings.
func usageOf(tiltfile string, others []string, extension string) usage {
	ours := realPath(filepath.Dir(extension))
	main := usageOfTree(tiltfile, ours)
	whole := main
	// Many an extension tests for `tilt down` on its own account, which has no bearing on what another file chooses.
	for _, root := range append([]string{tiltfile}, others...) {
		tree := usageOfTree(root, ours)
		whole.add(tree)
		if main.tellsDown != "" || tree.tellsDown != "" {
			whole.selectsOnDown = cmp.Or(whole.selectsOnDown, tree.selects)
		}
	}
	return whole
}

func usageOfTree(root, ours string) usage {
	var tree usage
	seen := sets.New[string]()
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		path := realPath(queue[0])
		if seen.Has(path) || strings.HasPrefix(path, ours+string(filepath.Separator)) || filepath.Ext(path) == ".py" {
			continue
		}
		seen.Insert(path)
		text, _ := os.ReadFile(path) // Tilt reports one that is missing
		file := parseUsage(path, text)
		tree.add(file)
		for _, loaded := range file.loads {
			name, isExtension := strings.CutPrefix(loaded, "ext://")
			switch {
			case isExtension:
				_, err := os.Stat(filepath.Join(ours, name))
				tree.loadsMore = tree.loadsMore || err != nil
			case loaded == "":
				tree.loadsMore = true
			case filepath.IsAbs(loaded):
				queue = append(queue, loaded)
			default:
				queue = append(queue, filepath.Join(filepath.Dir(queue[0]), loaded))
			}
		}
	}
	return tree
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
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.BinaryExpr:
			return !isTestForUp(node.X, node.Y, node.Op) && !isTestForUp(node.Y, node.X, node.Op)
		case *syntax.LoadStmt:
			u.loads = append(u.loads, node.ModuleName())
		case *syntax.CallExpr:
			if name, _ := node.Fn.(*syntax.Ident); name != nil && len(node.Args) > 0 && (name.Name == "include" || name.Name == "load_dynamic") {
				u.loads = append(u.loads, stringOf(node.Args[0]))
			}
		case *syntax.DotExpr:
			u.addName(path, node.Name.Name)
		case *syntax.Ident:
			if node.Name == "k8s_upsert_timeout_secs" {
				u.setsTimeout = path
			}
		case *syntax.Literal:
			u.addName(path, stringOf(node)) // as given to getattr
			if strings.Contains(stringOf(node), "tilt.dev/down-policy") {
				u.setsDownPolicy = path
			}
		}
		return true
	})
	return u
}

func (u *usage) addName(path, name string) {
	switch name {
	case "argv", "tilt_subcommand":
		u.tellsDown = path
	case "set_enabled_resources", "clear_enabled_resources":
		u.selects = path
	}
}

// isTestForUp recognises a comparison of the subcommand with "up" or "ci", which comes out the same under any other.
func isTestForUp(subject, other syntax.Expr, op syntax.Token) bool {
	field, _ := subject.(*syntax.DotExpr)
	if field == nil || field.Name.Name != "tilt_subcommand" || !slices.Contains([]syntax.Token{syntax.EQL, syntax.NEQ, syntax.IN, syntax.NOT_IN}, op) {
		return false
	}
	return onlyUpOrCI(other)
}

func onlyUpOrCI(expression syntax.Expr) bool {
	all := func(items []syntax.Expr) bool {
		return !slices.ContainsFunc(items, func(item syntax.Expr) bool { return !onlyUpOrCI(item) })
	}
	switch expression := expression.(type) {
	case *syntax.ParenExpr:
		return onlyUpOrCI(expression.X)
	case *syntax.ListExpr:
		return all(expression.List)
	case *syntax.TupleExpr:
		return all(expression.List)
	}
	return stringOf(expression) == "up" || stringOf(expression) == "ci"
}

func stringOf(expression syntax.Expr) string {
	literal, _ := expression.(*syntax.Literal)
	if literal == nil {
		return ""
	}
	text, _ := literal.Value.(string)
	return text
}
