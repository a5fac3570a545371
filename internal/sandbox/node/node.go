// Package node starts a node with real pods, in namespaces of its own, and is the sandbox's way into it.
// Package inside is what runs there.
package node

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

// Options describe a node.
type Options struct {
	layout.Settings
	// Program is crdlink-sandbox.
	Program string
	// Files go in the shared folder.
	Files map[string][]byte
	// Log gets what that process prints.
	Log *os.File
}

// Node is a running one.
type Node struct {
	cmd   *exec.Cmd
	ids   idMap
	input io.WriteCloser
	// lastWords is the name of the component whose death has ended the node.
	lastWords strings.Builder
	// shared is open so that the sockets in it have short paths.
	shared *os.File
}

// Start returns once the namespaces exist. Nothing in them reaches the API server until StartKubelet.
func Start(opts Options) (_ *Node, err error) {
	if err := checkPaths(opts); err != nil {
		return nil, err
	}
	n := &Node{}
	n.ids, err = idsOfUser()
	if err != nil {
		return nil, err
	}
	if err := n.makeFolders(opts); err != nil {
		return nil, fmt.Errorf("making the node's folders: %w", err)
	}
	n.cmd = exec.Command(opts.Program, layout.InitCommand)
	n.cmd.Stdout = &n.lastWords
	n.cmd.Stderr = opts.Log
	opts.HostNamespaces, err = ownNamespaces()
	if err == nil {
		n.input, err = n.ids.start(n.cmd, allNamespaces)
	}
	if err != nil {
		return nil, errors.Join(err, n.shared.Close())
	}
	_ = json.NewEncoder(n.input).Encode(opts.Settings) // Wait tells of a process that has ended
	return n, nil
}

func (n *Node) makeFolders(opts Options) (err error) {
	shared := filepath.Join(opts.Dir, layout.SharedFolder)
	var errs []error
	for _, folder := range []string{layout.SharedFolder, layout.RootFolder, layout.ManifestsFolder} {
		path := filepath.Join(opts.Dir, folder)
		errs = append(errs, os.Mkdir(path, 0o700), os.Chmod(path, 0o755), n.ids.giveToNode(path))
	}
	for name, data := range opts.Files {
		path := filepath.Join(shared, name)
		errs = append(errs, os.WriteFile(path, data, 0o600), n.ids.giveToNode(path))
	}
	errs = append(errs, saveLoader(shared, opts.Settings))
	if err := errors.Join(errs...); err != nil {
		return err
	}
	n.shared, err = os.Open(shared)
	return err
}

func ownNamespaces() (map[string]string, error) {
	links := map[string]string{}
	for _, name := range layout.Namespaces {
		link, err := os.Readlink("/proc/self/ns/" + name)
		if err != nil {
			return nil, err
		}
		links[name] = link
	}
	return links, nil
}

// PID is that of the node's first process, as the host sees it.
func (n *Node) PID() int { return n.cmd.Process.Pid }

// StartKubelet tells the node that the API server is ready.
func (n *Node) StartKubelet() {
	_, _ = io.WriteString(n.input, "true\n") // Wait tells of a process that has ended
}

// Wait returns once every process of the node has gone, and names the component that died, if one did.
func (n *Node) Wait() (component string, _ error) {
	err := n.cmd.Wait()
	return strings.TrimSpace(n.lastWords.String()), errors.Join(err, n.shared.Close())
}

// Kill ends the node's first process, and so all of its others.
func (n *Node) Kill() { _ = n.cmd.Process.Kill() }

func (n *Node) socket(name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", n.shared.Fd(), name)
}

// Listen opens one of the sockets through which the node reaches the host.
func (n *Node) Listen(name string) (net.Listener, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: n.socket(name), Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := n.ids.giveToNode(n.socket(name)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Dial connects to an address as a process on the node would.
func (n *Node) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", n.socket(layout.DialSocket))
	if err != nil {
		return nil, fmt.Errorf("the node is not running yet: %w", err)
	}
	abandon := context.AfterFunc(ctx, func() { _ = conn.Close() })
	answer, err := ask(conn, address)
	switch {
	case !abandon():
		return nil, fmt.Errorf("%s does not answer in the sandbox's node: %w", address, ctx.Err())
	case err != nil || answer != "":
		_ = conn.Close()
		return nil, cmp.Or(err, errors.New(answer))
	}
	return conn, nil
}

// ask returns the line with which the node refuses, which is empty if it has connected. It reads no further, since what follows is the target's.
func ask(conn net.Conn, address string) (string, error) {
	if _, err := fmt.Fprintln(conn, address); err != nil {
		return "", err
	}
	first := make([]byte, 1)
	if _, err := io.ReadFull(conn, first); err != nil || first[0] == '\n' {
		return "", err
	}
	rest, err := bufio.NewReader(conn).ReadString('\n')
	return strings.TrimSpace(string(first) + rest), err
}
