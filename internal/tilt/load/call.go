package load

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/kube/printable"
	"github.com/crdlink/crdlink/internal/tilt"
)

// Call is what the extension sends for each of its functions.
type Call struct {
	Tilt      tilt.Invocation            `json:"tilt"`
	Row       string                     `json:"row"`
	Arguments map[string]json.RawMessage `json:"arguments"`
}

// Answer reads a call, and writes what handle replies. A mistake of the user's comes back as the key
// "error" rather than as an exit status, which Tilt would bury under the command line.
func Answer[Reply any](in io.Reader, out io.Writer, handle func(Call) (Reply, error)) error {
	c, err := ReadCall(in)
	var r Reply
	if err == nil {
		r, err = handle(c)
	}
	if err != nil {
		return json.NewEncoder(out).Encode(map[string]string{"error": printable.Text(err.Error())})
	}
	return json.NewEncoder(out).Encode(r)
}

// ReadCall decodes what the extension sent.
func ReadCall(in io.Reader) (Call, error) {
	var c Call
	err := json.NewDecoder(io.LimitReader(in, manifest.MaxBytes)).Decode(&c)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the arguments are larger than %d MiB; split the yaml over several rows", manifest.MaxBytes>>20)
	}
	return c, err
}
