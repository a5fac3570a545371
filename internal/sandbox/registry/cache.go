package registry

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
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
	return c.save(c.manifestPath(reference), bytes.NewReader(text))
}

func (c cache) save(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
