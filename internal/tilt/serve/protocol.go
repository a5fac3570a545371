// Package serve runs the rows of one Tilt.
//
// One helper process does the work of all rows, so that they share their clients and watches. The process that Tilt starts for a row
// is a client: it prints the row's log, and does nothing else. A row turns red when its client exits with the cause. A second kind
// of client, the follower, then takes its place, since the row goes on being judged.
package serve

import (
	"io"
	"net"
	"os"
	"strings"

	"github.com/crdlink/crdlink/internal/kube/printable"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/probe"
)

// Request is all that a client says. It holds the row for as long as it keeps its connection open.
type Request struct {
	Row string `json:"row"`
	// Hash is that of the row's spec in the Tiltfile.
	Hash     string `json:"hash"`
	Follower bool   `json:"follower,omitempty"`
	// PID tells a client that has lost its helper from a new one.
	PID int `json:"pid"`
}

// The helper answers in lines, each of which starts with one of these.
const (
	logPrefix = ">"
	// exitPrefix comes before the status with which the client is to end.
	exitPrefix = "="
)

// connection is the helper's end of one client.
type connection struct {
	Request
	socket net.Conn
	// number counts the connections in the order in which they came.
	number int
	// probe is nil for a follower.
	probe *probe.Writer
}

// send drops its error: the reader of the connection notices that the client has gone.
func (c *connection) send(lines string) { _, _ = io.WriteString(c.socket, lines) }

func (c *connection) log(text string) { c.send(logLines(text)) }

func logLines(text string) string {
	return logPrefix + strings.ReplaceAll(printable.Text(text), "\n", "\n"+logPrefix) + "\n"
}

func (c *connection) setReady(ready bool) {
	if c.probe != nil {
		c.probe.Set(ready)
	}
}

// exit ends the client, with a failure unless cause is empty.
func (c *connection) exit(cause string) {
	c.setReady(false)
	if cause == "" {
		c.send(exitPrefix + "0\n")
		return
	}
	c.send(logLines("crdlink: "+cause) + exitPrefix + "1\n")
}

// helperPath names a file of the helper that this program starts. Another build of the program, at another path, has its own.
func helperPath(session tilt.Session, extension string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return session.RuntimePath("helper "+self, extension)
}
