package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
)

// goNames lists what a file of apis/ exports, with the fields and methods of its types.
func goNames(path string) ([]string, error) {
	if strings.HasSuffix(path, "_test.go") {
		return nil, nil
	}
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	ast.FileExports(file)

	version := filepath.Dir(path)
	group := filepath.Dir(version)
	var names []string
	add := func(name string) {
		names = append(names, fmt.Sprintf("go apis/%s/%s %s", filepath.Base(group), filepath.Base(version), name))
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv == nil {
				add(node.Name.Name)
			} else if receiver := typeName(node.Recv.List[0].Type); ast.IsExported(receiver) {
				add(receiver + "." + node.Name.Name)
			}
		case *ast.ValueSpec:
			for _, name := range node.Names {
				add(name.Name)
			}
		case *ast.TypeSpec:
			add(node.Name.Name)
			for _, field := range fieldNames(node.Type) {
				add(node.Name.Name + "." + field)
			}
		default:
			return true
		}
		return false
	})
	return names, nil
}

func fieldNames(declared ast.Expr) (names []string) {
	structure, isStruct := declared.(*ast.StructType)
	if !isStruct {
		return nil
	}
	for _, field := range structure.Fields.List {
		if len(field.Names) == 0 {
			names = append(names, typeName(field.Type))
		}
		for _, name := range field.Names {
			names = append(names, name.Name)
		}
	}
	return names
}

// typeName gives Name for *pkg.Name.
func typeName(expression ast.Expr) string {
	text := types.ExprString(expression)
	return text[strings.LastIndexAny(text, "*.")+1:]
}
