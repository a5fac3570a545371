package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/crdlink/crdlink/internal/atomicfile"
)

// lookUpTimeout is how long a registry gets to say what a tag stands for, before the cache does.
const lookUpTimeout = 20 * time.Second

// mirror pulls for the node, on the host's network and without credentials. The node asks the registry itself for what that cannot get.
type mirror struct {
	cache   cache
	offline bool
	log     *log.Logger
}

// pull is a request for a manifest or a blob.
type pull struct {
	host, repository, reference string
	isBlob                      bool
}

func (p pull) isByDigest() bool { return strings.Contains(p.reference, ":") }

func (p pull) String() string {
	if p.isByDigest() {
		return p.host + "/" + p.repository + "@" + p.reference
	}
	return p.host + "/" + p.repository + ":" + p.reference
}

var errOffline = errors.New("the sandbox is offline, and this is not in its cache")

func (m mirror) serve(w http.ResponseWriter, request *http.Request, p pull) {
	reference, err := name.ParseReference(p.String())
	digest, isDigest := reference.(name.Digest)
	switch {
	case err != nil:
	case isLoopback(p.host):
		err = errors.New("the node does not reach the host's loopback")
	case p.isBlob && isDigest:
		err = m.serveBlob(w, request, digest)
	default:
		err = m.serveManifest(w, request, reference, isDigest)
	}
	if err != nil {
		m.log.Printf("%s: %v", p, err)
		http.Error(w, err.Error(), http.StatusNotFound)
	}
}

func isLoopback(host string) bool {
	host = (&url.URL{Host: host}).Hostname()
	ip, _ := netip.ParseAddr(host) // a name is no address
	return ip.IsLoopback() || ip.IsUnspecified() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

func (m mirror) serveManifest(w http.ResponseWriter, request *http.Request, reference name.Reference, isDigest bool) error {
	found, err := m.cache.manifest(reference)
	// A tag may have moved.
	if !m.offline && (err != nil || !isDigest) {
		fetched, fetchErr := m.fetchManifest(request.Context(), reference, found)
		if fetchErr == nil || isRefusal(fetchErr) || err != nil {
			found, err = fetched, fetchErr
		}
	}
	if m.offline && err != nil {
		return errOffline
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", found.MediaType)
	w.Header().Set("Docker-Content-Digest", found.Digest)
	http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(found.Body))
	return nil
}

// isRefusal is false for a registry that is merely busy or broken.
func isRefusal(err error) bool {
	answer, answered := errors.AsType[*transport.Error](err)
	return answered && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, answer.StatusCode)
}

func (m mirror) fetchManifest(ctx context.Context, reference name.Reference, cached manifest) (manifest, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	// Registries count a GET against a quota of pulls, and a HEAD not.
	if cached.Digest != "" {
		if head, err := remote.Head(reference, remote.WithContext(ctx)); err == nil && head.Digest.String() == cached.Digest {
			return cached, nil
		}
	}
	fetched, err := remote.Get(reference, remote.WithContext(ctx))
	if err != nil {
		return manifest{}, err
	}
	found := manifest{MediaType: string(fetched.MediaType), Digest: fetched.Digest.String(), Body: fetched.Manifest}
	return found, errors.Join(m.cache.saveManifest(reference, found), m.cache.saveManifest(reference.Context().Digest(found.Digest), found))
}

func (m mirror) serveBlob(w http.ResponseWriter, request *http.Request, digest name.Digest) error {
	hash, err := v1.NewHash(digest.DigestStr())
	if err != nil {
		return err
	}
	path := m.cache.blob(hash)
	if _, err := os.Stat(path); err == nil {
		http.ServeFile(w, request, path)
		return nil
	}
	if m.offline {
		return errOffline
	}
	layer, err := remote.Layer(digest, remote.WithContext(request.Context()))
	if err != nil {
		return err
	}
	// It fails at its end unless it has the digest.
	content, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer content.Close()
	// The node hangs up as soon as it has the last byte, so the cache is written first.
	if err := atomicfile.Write(path, content); err != nil {
		return fmt.Errorf("saving it: %w", err)
	}
	http.ServeFile(w, request, path)
	return nil
}
