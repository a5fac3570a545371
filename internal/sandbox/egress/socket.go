package egress

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

const (
	socketFile = "egress.sock"
	configFile = "egress.yaml"
	// maxSocketPath is the longest path that a Unix socket's address holds on macOS. Linux allows four bytes more.
	maxSocketPath = 103
)

// The socket's path is relative, so that it fits an address however long the folder's is.
const config = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection:
      proxyProtocol: HTTPConnect
      transport:
        uds: {udsName: ` + socketFile + `}
`

// APIServerFlag sends an API server, whose working directory must be dir, to the socket that Listen made there.
func APIServerFlag(dir string) string {
	return "--egress-selector-config-file=" + filepath.Join(dir, configFile)
}

// Listen creates the router's socket and the API server's configuration in dir. They go with that folder.
func Listen(dir string) (net.Listener, error) {
	if err := os.WriteFile(filepath.Join(dir, configFile), []byte(config), 0o600); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, socketFile)
	if len(path) > maxSocketPath {
		// $TMPDIR may be what is too long. The link is needed only to bind.
		short, err := os.MkdirTemp("/tmp", "crdlink-egress-")
		if err != nil {
			return nil, fmt.Errorf("%s is too long for a Unix socket, so choose a shorter folder: %w", path, err)
		}
		defer os.RemoveAll(short)
		link := filepath.Join(short, "dir")
		if err := os.Symlink(dir, link); err != nil {
			return nil, err
		}
		path = filepath.Join(link, socketFile)
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}
