package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"go.starlark.net/syntax"
)

// starlarkNames lists an extension's functions and their arguments. An argument's line holds its
// position, since callers may pass it by that.
func starlarkNames(tiltfile string) ([]string, error) {
	file, err := (&syntax.FileOptions{}).Parse(tiltfile, nil, 0)
	if err != nil {
		return nil, err
	}
	extension := filepath.Base(filepath.Dir(tiltfile))
	var names []string
	for _, statement := range file.Stmts {
		def, isFunction := statement.(*syntax.DefStmt)
		if !isFunction || strings.HasPrefix(def.Name.Name, "_") {
			continue
		}
		function := fmt.Sprintf("starlark %s %s", extension, def.Name.Name)
		names = append(names, function)
		for i, parameter := range def.Params {
			switch p := parameter.(type) {
			case *syntax.Ident:
				names = append(names, fmt.Sprintf("%s %02d %s", function, i+1, p.Name))
			case *syntax.BinaryExpr: // NAME = DEFAULT
				names = append(names, fmt.Sprintf("%s %02d %s", function, i+1, p.X.(*syntax.Ident).Name))
			case *syntax.UnaryExpr: // *args and **kwargs, whose names and positions no caller sees
				names = append(names, fmt.Sprintf("%s %s", function, p.Op))
			}
		}
	}
	return names, nil
}
