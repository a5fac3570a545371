// Package load answers the extension while Tilt loads a Tiltfile.
package load

import (
	"io"
	"os"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/probe"
)

// rowReply tells the extension what to declare for a row.
type rowReply struct {
	ConfigMap *api.ConfigMap    `json:"config_map"`
	Env       map[string]string `json:"env"`
	ServeCmd  []string          `json:"serve_cmd"`
	Probe     []string          `json:"probe"`
	Timeout   int               `json:"probe_timeout"`
	Links     []link            `json:"links"`
	Images    []string          `json:"images"`
	ImagesRow string            `json:"images_row"`
	// Deps is what to watch for the row's build, and Recreate the button of a row that has custom resources.
	Deps     *depsReply   `json:"deps"`
	Recreate *objectReply `json:"recreate"`
	// Outline and ID describe the row to the commands of `tilt down`.
	Outline string `json:"outline"`
	ID      string `json:"id"`
}

// objectReply names one of Tilt's objects that the extension is to declare.
type objectReply struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
}

type depsReply struct {
	objectReply
	Paths []string `json:"paths"`
}

// The roles of a row's FileWatch and of its button.
const (
	RoleDeps     = "deps"
	RoleRecreate = "recreate"
)

// ObjectName names a row's object of one of those roles.
func ObjectName(role, row string) string { return "crdlink-" + role + "-" + api.RowID(row) }

func objectOf(role, row string) objectReply {
	return objectReply{ObjectName(role, row), map[string]string{api.RoleLabel: role}}
}

type link struct {
	URL  string `json:"url"`
	Name string `json:"name"`
}

type objectsReply struct {
	Objects []manifest.Ref `json:"objects"`
	Specs   []any          `json:"specs,omitempty"`
}

// Load checks a call of k8s_link, reads its files, and answers with what the Tiltfile must declare. It contacts no server.
func Load(in io.Reader, out io.Writer) error {
	return Answer(in, out, func(c Call) (rowReply, error) {
		d, err := parseArguments(c)
		if err != nil {
			return rowReply{}, err
		}
		return declare(c.Tilt.Session(), d)
	})
}

// Objects names the objects in a call's yaml, for the extensions that are built on k8s_link. If asked, it gives their specs too.
func Objects(in io.Reader, out io.Writer) error {
	return Answer(in, out, func(c Call) (objectsReply, error) {
		d, err := parseArguments(c)
		r := objectsReply{Objects: manifest.Refs(d.Spec.Objects)}
		if c.Arguments["specs"] != nil {
			for _, obj := range d.Spec.Objects {
				r.Specs = append(r.Specs, obj.Object["spec"])
			}
		}
		return r, err
	})
}

func declare(session tilt.Session, d Declaration) (rowReply, error) {
	self, err := os.Executable()
	if err != nil {
		return rowReply{}, err
	}
	probeCommand, err := probe.Create(session.ProbePath(d.Row))
	if err != nil {
		return rowReply{}, err
	}
	declared, err := d.configMap()
	if err != nil {
		return rowReply{}, err
	}
	r := rowReply{
		ConfigMap: declared,
		Env:       map[string]string{tilt.SessionVariable: session.Encode()},
		ServeCmd:  []string{self, "tilt", "serve", "--", d.Row, d.Hash},
		Probe:     probeCommand,
		Timeout:   int(probe.Timeout.Seconds()),
		Images:    d.Images,
		ImagesRow: ImagesRow(d.Row),
		Outline:   declared.Data["outline"],
		ID:        api.RowID(d.Row),
	}
	if d.Host != nil && len(d.Host.Deps) > 0 {
		r.Deps = &depsReply{objectOf(RoleDeps, d.Row), d.Host.Deps}
	}
	if d.hasCustomResources() {
		r.Recreate = new(objectOf(RoleRecreate, d.Row))
	}
	for _, f := range d.allForwards() {
		r.Links = append(r.Links, link{f.URL(), f.Name})
	}
	return r, nil
}

// Pin answers with the private folder for this Tilt.
func Pin(in io.Reader, out io.Writer) error {
	return Answer(in, out, func(c Call) (placeReply, error) {
		folder, err := c.Tilt.Pin()
		return placeReply{Path: folder}, err
	})
}
