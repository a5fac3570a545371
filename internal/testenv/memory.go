package testenv

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// UnderMemoryCap makes cmd run with 1 GiB of address space.
func UnderMemoryCap(t testing.TB, cmd *exec.Cmd) *exec.Cmd {
	SkipIfShort(t, "slow, since the program may fill its memory")
	if runtime.GOOS != "linux" {
		t.Skip("only Linux enforces a cap on address space")
	}
	cmd.Args = append([]string{"sh", "-c", `ulimit -v 1048576 && exec "$@"`, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.Path = "/bin/sh"
	return cmd
}

// ExpandingAliases returns small YAML files that stand for gigabytes, by name.
func ExpandingAliases() map[string]string {
	const head = "apiVersion: example.test/v1\nkind: Widget\nmetadata: {name: w}\n"
	// Each level refers ten times to the one before. The padding keeps the parser's own guard, a ratio, from firing.
	nested := func(levels int, form string) string {
		text := head + "padding: [" + strings.Repeat("1,", 4000) + "]\nl0: &l0 {a: {b: {}}}\n"
		for level := 1; level <= levels; level++ {
			text += fmt.Sprintf("l%d: &l%d "+form+"\n", level, level, strings.Repeat(fmt.Sprintf("*l%d,", level-1), 10))
		}
		return text
	}
	return map[string]string{
		"lists":          nested(30, "[%s]"),
		"merge keys":     nested(30, "{<<: [%s]}"),
		"many documents": strings.Repeat(nested(4, "[%s]")+"---\n", 100),
		"long text":      head + "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 30_000) + "]",
		"binary":         head + "a: &a !!binary " + strings.Repeat("eHh4", 25_000) + "\nb: [" + strings.Repeat("*a,", 30_000) + "]",
	}
}
