package tilt

import (
	"io"
	"os"

	"github.com/spf13/pflag"
)

const defaultPort = "10350"

// commandLine is the part of Tilt's command line that matters here.
type commandLine struct {
	port, host       string
	file, namespace  string
	deleteNamespaces bool
	// arguments are the resource names and the Tiltfile's own arguments.
	arguments []string
}

func parseCommandLine(argv []string) commandLine {
	var line commandLine
	flags := pflag.NewFlagSet("tilt", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	// The environment counts second: one inherited from an outer Tilt names the wrong server.
	flags.StringVar(&line.port, "port", os.Getenv("TILT_PORT"), "")
	flags.StringVar(&line.host, "host", os.Getenv("TILT_HOST"), "")
	flags.BoolVar(&line.deleteNamespaces, "delete-namespaces", false, "")
	// An unknown flag swallows the word after it, so those of `tilt down` that take none are listed.
	flags.Bool("delete-volumes", false, "")
	flags.BoolP("debug", "d", false, "")
	flags.BoolP("verbose", "v", false, "")
	flags.StringVarP(&line.file, "file", "f", "", "")
	flags.StringVar(&line.namespace, "namespace", "", "")
	_ = flags.Parse(argv) // Tilt has accepted it already
	if flags.NArg() > 2 {
		line.arguments = flags.Args()[2:] // after the program and its subcommand
	}
	if line.port == "" {
		line.port = defaultPort
	}
	return line
}
