// Package serve runs the rows of one Tilt.
//
// One helper process does the work of all rows, so that they share their clients and watches. The process that Tilt starts for a row
// is a client: it prints the row's log and answers its probe. A row turns red when its client exits with the cause. A second kind
// of client, the follower, then takes its place, since the row goes on being judged.
package serve

import (
	"encoding/json"
	"net"
	"os"

	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// Request is all that a client says. It holds the row for as long as it keeps its connection open.
type Request struct {
	Row string `json:"row"`
	// Hash is that of the row's spec in the Tiltfile.
	Hash     string `json:"hash"`
	Follower bool   `json:"follower,omitempty"`
	// Checkpoint is the last that an earlier helper sent.
	Checkpoint json.RawMessage `json:"checkpoint,omitempty"`
}

// message is what the helper says. It has one field set.
type message struct {
	Log        string          `json:"log,omitempty"`
	Ready      *bool           `json:"ready,omitempty"`
	Checkpoint json.RawMessage `json:"checkpoint,omitempty"`
	// Exit ends the client, with a failure unless it is empty.
	Exit *string `json:"exit,omitempty"`
}

// checkpoint lets a row carry on without applying again.
type checkpoint struct {
	// Hash is that of the spec that runs. It differs from the Tiltfile's while a manual row holds an edit back.
	Hash string `json:"hash"`
	// Spec is sent only then, since Tilt no longer has it.
	Spec     *api.ConfigMap `json:"spec,omitempty"`
	Progress row.Progress   `json:"progress,omitempty"`
}

// connection is the helper's end of one client.
type connection struct {
	Request
	socket net.Conn
	// number counts the connections in the order in which they came.
	number int
}

// send drops its error: the reader of the connection notices that the client has gone.
func (c *connection) send(m message) { _ = json.NewEncoder(c.socket).Encode(m) }

func (c *connection) exit(cause string) { c.send(message{Exit: &cause}) }

// helperPath names a file of the helper that this program starts. Another build of the program, at another path, has its own.
func helperPath(session tilt.Session, extension string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return session.RuntimePath("helper "+self, extension)
}
