package tilt

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/kube/printable"
)

// call is what the extension sends for each of its functions.
type call struct {
	Tilt      invocation                 `json:"tilt"`
	Row       string                     `json:"row"`
	Arguments map[string]json.RawMessage `json:"arguments"`
}

// reply tells the extension what to declare. A mistake of the user's comes back in
// Error rather than as an exit status, which Tilt would bury under the command line.
type reply struct {
	Error      string            `json:"error,omitempty"`
	ConfigMaps []configMap       `json:"config_maps,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	Cmd        []string          `json:"cmd,omitempty"`
	ServeCmd   []string          `json:"serve_cmd,omitempty"`
	Probe      []string          `json:"probe,omitempty"`
	Timeout    int               `json:"probe_timeout,omitempty"`
	Links      []string          `json:"links"`
	Images     []string          `json:"images"`
	ImagesRow  string            `json:"images_row,omitempty"`
	Port       int               `json:"port,omitempty"`
	Path       string            `json:"path,omitempty"`
	Objects    []manifest.Ref    `json:"objects"`
	Specs      []any             `json:"specs,omitempty"`
	// Outline and ID describe the row to the commands of `tilt down`.
	Outline string `json:"outline,omitempty"`
	ID      string `json:"id,omitempty"`
	Warning string `json:"warning,omitempty"`
	// Drain asks for a call of DrainEarly, and Finish is the command that ends the teardown.
	Drain   bool     `json:"drain,omitempty"`
	Failure string   `json:"failure,omitempty"`
	Finish  []string `json:"finish,omitempty"`
}

// Load checks a call of k8s_link, reads its files, and answers with what the Tiltfile must declare. It contacts no server.
func Load(in io.Reader, out io.Writer) error {
	return answer(in, out, func(c call) (reply, error) {
		d, err := parseArguments(c.Row, c.Arguments)
		if err != nil {
			return reply{}, err
		}
		return declare(c.Tilt.session(), d)
	})
}

// Objects names the objects in a call's yaml, for the extensions that are built on k8s_link. If asked, it gives their specs too.
func Objects(in io.Reader, out io.Writer) error {
	return answer(in, out, func(c call) (reply, error) {
		d, err := parseArguments(c.Row, c.Arguments)
		r := reply{Objects: d.Spec.Refs()}
		if c.Arguments["specs"] != nil {
			for _, obj := range d.Spec.Objects {
				r.Specs = append(r.Specs, obj.Object["spec"])
			}
		}
		return r, err
	})
}

func answer(in io.Reader, out io.Writer, handle func(call) (reply, error)) error {
	c, err := readCall(in)
	var r reply
	if err == nil {
		r, err = handle(c)
	}
	if err != nil {
		r = reply{Error: printable.Text(err.Error())}
	}
	return json.NewEncoder(out).Encode(r)
}

func readCall(in io.Reader) (call, error) {
	var c call
	err := json.NewDecoder(io.LimitReader(in, manifest.MaxBytes)).Decode(&c)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the arguments are larger than %d MiB; split the yaml over several rows", manifest.MaxBytes>>20)
	}
	return c, err
}

func declare(session Session, d declaration) (reply, error) {
	self, err := os.Executable()
	if err != nil {
		return reply{}, err
	}
	socket, err := session.runtimePath(d.Row, ".sock")
	if err != nil {
		return reply{}, err
	}
	declared, err := d.configMaps()
	if err != nil {
		return reply{}, err
	}
	r := reply{
		ConfigMaps: declared,
		Env:        map[string]string{sessionVariable: session.encode()},
		Cmd:        []string{self, "tilt", "start", "--", d.Row, d.hash},
		ServeCmd:   []string{self, "tilt", "serve", "--", d.Row},
		Probe:      []string{self, "tilt", "probe", socket},
		Timeout:    int(probeTimeout.Seconds()),
		Images:     d.Images,
		ImagesRow:  imagesRow(d.Row),
		Outline:    declared[1].Data["outline"],
		ID:         rowID(d.Row),
	}
	for _, f := range d.Forwards {
		r.Links = append(r.Links, f.url())
	}
	return r, nil
}
