package registry

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/crdlink/crdlink/internal/atomicfile"
)

// CacheFolder is the name of the cache in the user's. It carries the format version.
const CacheFolder = "images-v1"

// cache is a folder whose files appear whole or not at all, so that any number of sandboxes can share it.
type cache string

type manifest struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Body      []byte `json:"body"`
}

func (c cache) blob(hash v1.Hash) string { return filepath.Join(string(c), "blobs", hash.Hex) }

func (c cache) manifestPath(reference name.Reference) string {
	return filepath.Join(string(c), "manifests", fmt.Sprintf("%x", sha256.Sum256([]byte(reference.Name()))))
}

func (c cache) manifest(reference name.Reference) (found manifest, _ error) {
	text, err := os.ReadFile(c.manifestPath(reference))
	if err == nil {
		err = json.Unmarshal(text, &found)
	}
	return found, err
}

func (c cache) saveManifest(reference name.Reference, m manifest) error {
	text, _ := json.Marshal(m) // plain fields
	return atomicfile.Write(c.manifestPath(reference), bytes.NewReader(text))
}
