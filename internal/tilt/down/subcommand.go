package down

import (
	"slices"

	"go.starlark.net/syntax"
)

// isTestForUp recognises a comparison of the subcommand with "up" or "ci", which comes out the same under any other.
func isTestForUp(test *syntax.BinaryExpr) bool {
	compares := slices.Contains([]syntax.Token{syntax.EQL, syntax.NEQ, syntax.IN, syntax.NOT_IN}, test.Op)
	return compares && (attributeOf(test.X) == "tilt_subcommand" && onlyUpOrCI(test.Y) || attributeOf(test.Y) == "tilt_subcommand" && onlyUpOrCI(test.X))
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

// onlyLeavesOut recognises the two ways to skip something under `tilt down`: "if down: return", and "if not down:" around calls.
func onlyLeavesOut(statement *syntax.IfStmt) bool {
	test, _ := statement.Cond.(*syntax.BinaryExpr)
	if test == nil || len(statement.False) > 0 {
		return false
	}
	onSubcommand := attributeOf(test.X) == "tilt_subcommand" && stringOf(test.Y) == "down"
	onArguments := stringOf(test.X) == "down" && attributeOf(test.Y) == "argv"
	switch {
	case onSubcommand && test.Op == syntax.EQL, onArguments && test.Op == syntax.IN:
		returns, _ := statement.True[0].(*syntax.ReturnStmt)
		return returns != nil && returns.Result == nil
	case onSubcommand && test.Op == syntax.NEQ, onArguments && test.Op == syntax.NOT_IN:
		return !slices.ContainsFunc(statement.True, func(inner syntax.Stmt) bool { return !isFunctionCall(inner) })
	}
	return false
}

// isFunctionCall leaves out methods, which may change a value that later lines use.
func isFunctionCall(statement syntax.Stmt) bool {
	expression, _ := statement.(*syntax.ExprStmt)
	if expression == nil {
		return false
	}
	call, _ := expression.X.(*syntax.CallExpr)
	return call != nil && nameOf(call.Fn) != ""
}

func nameOf(expression syntax.Expr) string {
	if name, isName := expression.(*syntax.Ident); isName {
		return name.Name
	}
	return ""
}

func attributeOf(expression syntax.Expr) string {
	if dot, isDot := expression.(*syntax.DotExpr); isDot {
		return dot.Name.Name
	}
	return ""
}

func stringOf(expression syntax.Expr) string {
	literal, _ := expression.(*syntax.Literal)
	if literal == nil {
		return ""
	}
	text, _ := literal.Value.(string)
	return text
}
