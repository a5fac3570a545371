// Package hostaccess has the flags that say what a cluster's objects may reach on the Stage controller's machine.
package hostaccess

import (
	"fmt"
	"net"
	"os"

	"github.com/spf13/pflag"
)

// Flags holds their values.
type Flags struct{ Folders, Addresses []string }

// Register adds the flags.
func (f *Flags) Register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.Folders, "allow-host-files", nil, "let Logs objects serve the files under `DIR`, to whoever may write one (repeatable)")
	flags.StringArrayVar(&f.Addresses, "allow-host-dial", nil, "let PortForward objects lead to `HOST:PORT`, as written (repeatable)")
}

// Check refuses a value that could allow nothing.
func (f *Flags) Check() error {
	for _, folder := range f.Folders {
		if info, err := os.Stat(folder); err != nil || !info.IsDir() {
			return fmt.Errorf("--allow-host-files: there is no folder %q; check the path", folder)
		}
	}
	for _, address := range f.Addresses {
		if host, port, _ := net.SplitHostPort(address); host == "" || port == "" {
			return fmt.Errorf("--allow-host-dial: %q is not an address such as localhost:8080", address)
		}
	}
	return nil
}
