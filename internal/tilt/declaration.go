package tilt

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// maxRowBytes keeps clear of the 20 MiB at which a ConfigMap hangs Tilt's load.
const maxRowBytes = 15_000_000

// The values of roleLabel. Each row has a ConfigMap of each, so that
// learning about the other rows does not mean reading all their objects.
const (
	roleSpec    = "spec"
	roleOutline = "outline"
)

// declaration is one call of k8s_link, checked and with its files read.
type declaration struct {
	Row  string   `json:"row"`
	Spec row.Spec `json:"spec"`
	// Timeout is nil for the default.
	Timeout  *time.Duration `json:"timeout,omitempty"`
	Forwards []forward      `json:"forwards,omitempty"`
	Images   []string       `json:"images,omitempty"`
	// Native marks the row of watch_crds.
	Native bool `json:"native,omitempty"`
	// DrainWith is the controller of the row's CRDs, if that runs on the host, after the servers that it needs.
	DrainWith []hostCommand `json:"drainWith,omitempty"`
	// Registers selects, by label, the CRDs that the row's stand-in operator creates. `tilt down` takes them as the row's.
	Registers string `json:"registers,omitempty"`

	Objects []storedObject `json:"objects,omitempty"`
	hash    string
}

type storedObject struct {
	Origin manifest.Origin `json:"origin"`
	Body   json.RawMessage `json:"body"`
}

// outline is what other rows need to know of a row.
type outline struct {
	Row         string             `json:"row"`
	Namespace   string             `json:"namespace,omitempty"`
	Refs        []manifest.Ref     `json:"refs,omitempty"`
	Definitions []kinds.Definition `json:"definitions,omitempty"`
	Timeout     *time.Duration     `json:"timeout,omitempty"`
	Kept        []plan.KeepRequest `json:"kept,omitempty"`
	Attach      []string           `json:"attach,omitempty"`
	DrainWith   []hostCommand      `json:"drainWith,omitempty"`
	Registers   string             `json:"registers,omitempty"`
}

// The hash is in the names because a load that fails half way still writes the ConfigMaps that it
// came to, and keeps the others. What a row's command names thus never changes under it.
func specName(hash string) string    { return "crdlink-spec-" + hash }
func outlineName(hash string) string { return "crdlink-outline-" + hash }

// imagesRow names the one extra row, which has Tilt build a row's images.
func imagesRow(row string) string { return row + "-images" }

func (d declaration) timeout() time.Duration {
	if d.Timeout == nil {
		return row.DefaultTimeout
	}
	return *d.Timeout
}

func (d declaration) outline(spec row.Spec) outline {
	return outline{d.Row, spec.Namespace, spec.Refs(), spec.Definitions(), d.Timeout, plan.KeepRequests(spec.Objects), spec.Attach, d.DrainWith, d.Registers}
}

func (o outline) inventory(session Session) inventory.Inventory {
	declared := inventory.Declare(inventory.Owner{Project: session.Project, Row: o.Row, Namespace: cmp.Or(o.Namespace, session.Namespace)}, o.Refs)
	declared.NamespaceGiven = o.Namespace != "" || session.NamespaceGiven
	return declared
}

// configMaps encodes the declaration, and sets its hash.
func (d *declaration) configMaps() ([]configMap, error) {
	// Moving an object down its file is no reason to restart the row, so the hash leaves out the origins.
	settings, err := json.Marshal(d)
	if err != nil {
		return nil, err
	}
	hashed, size := []string{string(settings)}, 0
	for _, obj := range d.Spec.Objects {
		body, err := json.Marshal(obj.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", obj.Origin, err)
		}
		if size += len(body); size > maxRowBytes {
			return nil, fmt.Errorf("yaml: more than the %d MB that a row can carry; split it over several rows", maxRowBytes/1_000_000)
		}
		d.Objects, hashed = append(d.Objects, storedObject{obj.Origin, body}), append(hashed, string(body))
	}
	d.hash = shortHash(hashed...)

	// Tilt sends every ConfigMap to its own watchers, so the spec is compressed.
	var packed bytes.Buffer
	text := base64.NewEncoder(base64.StdEncoding, &packed)
	zip, _ := gzip.NewWriterLevel(text, gzip.BestSpeed)
	if err := json.NewEncoder(zip).Encode(d); err != nil {
		return nil, err
	}
	_, _ = zip.Close(), text.Close() // they write to memory
	brief, err := json.Marshal(d.outline(d.Spec))

	spec, outline := configMap{Data: map[string]string{"spec": packed.String()}}, configMap{Data: map[string]string{"outline": string(brief)}}
	spec.Metadata.Name, spec.Metadata.Labels = specName(d.hash), map[string]string{roleLabel: roleSpec}
	outline.Metadata.Name, outline.Metadata.Labels = outlineName(d.hash), map[string]string{roleLabel: roleOutline, rowLabel: rowID(d.Row)}
	return []configMap{spec, outline}, err
}

// declaration returns the one that the row's command last started.
func (a *api) declaration(ctx context.Context, row string) (declaration, error) {
	var stored configMap
	started, err := a.readNote(ctx, startedName(row))
	if err == nil {
		err = a.Get(ctx, configMaps, "", specName(started.Hash), &stored)
	}
	d := declaration{hash: started.Hash}
	if err != nil {
		return d, fmt.Errorf("reading the row from Tilt: %w", err)
	}
	zip, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(stored.Data["spec"])))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(zip, manifest.MaxBytes)).Decode(&d)
	}
	if err != nil {
		return d, fmt.Errorf("decoding the row: %w", err)
	}
	return d, nil
}

// spec returns the row's spec with a fresh copy of its objects.
func (d declaration) spec() (row.Spec, error) {
	spec := d.Spec
	spec.Objects = make([]manifest.Object, len(d.Objects))
	for i, stored := range d.Objects {
		spec.Objects[i] = manifest.Object{Unstructured: &unstructured.Unstructured{}, Origin: stored.Origin}
		if err := kjson.Unmarshal(stored.Body, &spec.Objects[i].Object); err != nil {
			return spec, fmt.Errorf("%s: %w", stored.Origin, err)
		}
	}
	return spec, nil
}

func (c configMap) outline() (outline, error) {
	var o outline
	if err := json.Unmarshal([]byte(c.Data["outline"]), &o); err != nil {
		return o, fmt.Errorf("decoding Tilt's ConfigMap %s: %w", c.Metadata.Name, err)
	}
	return o, nil
}
