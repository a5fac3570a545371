package tilt

import (
	"io"
	"os"

	"github.com/spf13/pflag"
)

// DefaultPort is the one that Tilt takes unless it is told another.
const DefaultPort = "10350"

// CommandLine is the part of Tilt's command line that matters here.
type CommandLine struct {
	Port, Host       string
	File, Namespace  string
	DeleteNamespaces bool
	// Arguments are the resource names and the Tiltfile's own arguments.
	Arguments []string
}

// ParseCommandLine reads Tilt's arguments, the program's name first.
func ParseCommandLine(argv []string) CommandLine {
	var line CommandLine
	flags := pflag.NewFlagSet("tilt", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	// The environment counts second: one inherited from an outer Tilt names the wrong server.
	flags.StringVar(&line.Port, "port", os.Getenv("TILT_PORT"), "")
	flags.StringVar(&line.Host, "host", os.Getenv("TILT_HOST"), "")
	flags.BoolVar(&line.DeleteNamespaces, "delete-namespaces", false, "")
	// An unknown flag swallows the word after it, so those of `tilt down` that take none are listed.
	flags.Bool("delete-volumes", false, "")
	flags.BoolP("debug", "d", false, "")
	flags.BoolP("verbose", "v", false, "")
	flags.StringVarP(&line.File, "file", "f", "", "")
	flags.StringVar(&line.Namespace, "namespace", "", "")
	_ = flags.Parse(argv) // Tilt has accepted it already
	if flags.NArg() > 2 {
		line.Arguments = flags.Args()[2:] // after the program and its subcommand
	}
	if line.Port == "" {
		line.Port = DefaultPort
	}
	return line
}
