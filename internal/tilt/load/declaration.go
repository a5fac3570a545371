package load

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/host"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/ports"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// maxRowBytes keeps clear of the 20 MiB at which a ConfigMap hangs Tilt's load.
const maxRowBytes = 15_000_000

// RoleRow marks the ConfigMap of a row. That holds its spec and, so that learning of the other rows does not mean decoding all their objects, its outline.
const RoleRow = "row"

// Declaration is one call of k8s_link, checked and with its files read.
type Declaration struct {
	Row  string   `json:"row"`
	Spec row.Spec `json:"spec"`
	// Timeout and GracePeriod are nil for their defaults.
	GracePeriod *time.Duration `json:"gracePeriod,omitempty"`
	Timeout     *time.Duration `json:"timeout,omitempty"`
	// Forwards go to any of the row's pods, and ObjectForwards to those of one object.
	Forwards       ports.Forwards `json:"forwards,omitempty"`
	ObjectForwards []row.Forward  `json:"objectForwards,omitempty"`
	Images         []string       `json:"images,omitempty"`
	// Native marks the row of watch_crds.
	Native bool `json:"native,omitempty"`
	// Host is nil unless the row runs processes on this machine.
	Host *host.Spec `json:"host,omitempty"`
	// NoFinalizers is set if a teardown has no use for those processes.
	NoFinalizers bool `json:"noFinalizers,omitempty"`
	// HostOperated is set if another row runs the controller of this one's CRDs on this machine.
	HostOperated bool `json:"hostOperated,omitempty"`
	// RecreateOn names the rows after whose rebuild this one's custom resources are created again.
	RecreateOn []string `json:"recreateOn,omitempty"`
	// Registers selects, by label, the CRDs that the row's stand-in operator creates. `tilt down` takes them as the row's.
	Registers string `json:"registers,omitempty"`

	Objects []storedObject `json:"objects,omitempty"`
	Hash    string         `json:"-"`
}

type storedObject struct {
	Origin manifest.Origin `json:"origin"`
	Body   json.RawMessage `json:"body"`
}

// Outline is what other rows need to know of a row.
type Outline struct {
	Row          string             `json:"row"`
	Namespace    string             `json:"namespace,omitempty"`
	Refs         []manifest.Ref     `json:"refs,omitempty"`
	Definitions  []kinds.Definition `json:"definitions,omitempty"`
	Timeout      *time.Duration     `json:"timeout,omitempty"`
	Kept         []plan.KeepRequest `json:"kept,omitempty"`
	Attach       []string           `json:"attach,omitempty"`
	Host         *host.Spec         `json:"host,omitempty"`
	HostOperated bool               `json:"hostOperated,omitempty"`
	// Rebuilds is set if the row has processes or images.
	Rebuilds  bool   `json:"rebuilds,omitempty"`
	Registers string `json:"registers,omitempty"`
	// Webhooks holds the configurations for each API group of the row's CRDs.
	Webhooks map[string][]manifest.Ref `json:"webhooks,omitempty"`
}

// SpecName has the hash in it, because a load that fails half way still writes the ConfigMaps that it
// came to, and keeps the others. What a row's command names thus never changes under it.
func SpecName(hash string) string { return "crdlink-spec-" + hash }

// ImagesRow names the one extra row, which has Tilt build a row's images.
func ImagesRow(row string) string { return row + "-images" }

// Deadline says how long the row may take to be ready.
func (d Declaration) Deadline() row.Deadline {
	return row.Deadline{Timeout: ptr.Deref(d.Timeout, row.DefaultTimeout), GracePeriod: ptr.Deref(d.GracePeriod, row.DefaultGracePeriod)}
}

// Outline sums up the row, given its full spec.
func (d Declaration) Outline(spec row.Spec) Outline {
	o := Outline{
		Row: d.Row, Namespace: spec.Namespace, Refs: spec.Refs(), Definitions: spec.Definitions(), Timeout: d.Timeout, Kept: plan.KeepRequests(spec.Objects), Attach: spec.Attach,
		Host: d.Host, HostOperated: d.HostOperated, Rebuilds: d.Host != nil || len(d.Images) > 0, Registers: d.Registers, Webhooks: spec.Webhooks(),
	}
	if d.NoFinalizers {
		o.Host = nil
	}
	return o
}

// Inventory is the one that the row asks for.
func (o Outline) Inventory(session tilt.Session) inventory.Inventory {
	declared := inventory.Declare(inventory.Owner{Project: session.Project, Row: o.Row, Namespace: cmp.Or(o.Namespace, session.Namespace)}, o.Refs)
	declared.NamespaceGiven = o.Namespace != "" || session.NamespaceGiven
	return declared
}

// configMap encodes the declaration, and sets its hash.
func (d *Declaration) configMap() (*api.ConfigMap, error) {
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
		d.Objects = append(d.Objects, storedObject{obj.Origin, body})
		hashed = append(hashed, string(body))
	}
	d.Hash = tilt.ShortHash(hashed...)

	// Tilt sends every ConfigMap to its own watchers, so the spec is compressed.
	var packed bytes.Buffer
	text := base64.NewEncoder(base64.StdEncoding, &packed)
	zip, _ := gzip.NewWriterLevel(text, gzip.BestSpeed)
	if err := json.NewEncoder(zip).Encode(d); err != nil {
		return nil, err
	}
	_, _ = zip.Close(), text.Close() // they write to memory
	brief, err := json.Marshal(d.Outline(d.Spec))

	stored := &api.ConfigMap{Data: map[string]string{"spec": packed.String(), "outline": string(brief)}}
	stored.Metadata.Name = SpecName(d.Hash)
	stored.Metadata.Labels = map[string]string{api.RoleLabel: RoleRow, api.RowLabel: api.RowID(d.Row)}
	return stored, err
}

// DecodeDeclaration reads the ConfigMap that holds a row's spec.
func DecodeDeclaration(stored api.ConfigMap, hash string) (Declaration, error) {
	d := Declaration{Hash: hash}
	zip, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(stored.Data["spec"])))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(zip, manifest.MaxBytes)).Decode(&d)
	}
	if err != nil {
		return d, fmt.Errorf("decoding the row: %w", err)
	}
	return d, nil
}

// FullSpec returns the row's spec with a fresh copy of its objects.
func (d Declaration) FullSpec() (row.Spec, error) {
	spec := d.Spec
	spec.Names = ArgumentNames
	spec.Objects = make([]manifest.Object, len(d.Objects))
	for i, stored := range d.Objects {
		spec.Objects[i] = manifest.Object{Unstructured: &unstructured.Unstructured{}, Origin: stored.Origin}
		if err := kjson.Unmarshal(stored.Body, &spec.Objects[i].Object); err != nil {
			return spec, fmt.Errorf("%s: %w", stored.Origin, err)
		}
	}
	return spec, nil
}

// DecodeOutline reads the ConfigMap that holds a row's outline.
func DecodeOutline(c api.ConfigMap) (Outline, error) {
	var o Outline
	if err := json.Unmarshal([]byte(c.Data["outline"]), &o); err != nil {
		return o, fmt.Errorf("decoding Tilt's ConfigMap %s: %w", c.Metadata.Name, err)
	}
	return o, nil
}
