// Package registry holds the images of a sandbox with real pods: those that are pushed to it, its own, and a cache of those that the node pulls.
package registry

import (
	"io"
	"log"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/registry"
)

// Options describe a registry.
type Options struct {
	// Dir takes what is pushed. Cache outlasts the sandbox, and may be shared with others.
	Dir, Cache string
	// Offline has the node get only what is in the cache.
	Offline bool
	Log     io.Writer
}

// Registry serves the host and the node.
type Registry struct {
	// Pushed is for the host.
	Pushed http.Handler
	mirror mirror
}

// New returns one that has no images yet.
func New(opts Options) (*Registry, error) {
	pushed := registry.New(registry.WithBlobHandler(registry.NewDiskBlobHandler(opts.Dir)), registry.Logger(log.New(io.Discard, "", 0)))
	r := &Registry{Pushed: pushed, mirror: mirror{cache: cache(opts.Cache), offline: opts.Offline, log: log.New(opts.Log, "", log.LstdFlags)}}
	return r, os.MkdirAll(opts.Dir, 0o700)
}

// LoadedName is the one under which the registry holds an image that was loaded as name, which starts with its own registry.
func LoadedName(name string) string {
	host, rest, _ := strings.Cut(name, "/")
	return "loaded/" + strings.ReplaceAll(host, ":", "-") + "/" + rest
}

var pullPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

// ServeHTTP answers the node, which names the registry that it has in mind in the parameter ns.
func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	host := request.URL.Query().Get("ns")
	match := pullPath.FindStringSubmatch(request.URL.Path)
	if host == "" || match == nil || isOwnName(host, request.Host) {
		r.Pushed.ServeHTTP(w, request)
		return
	}
	loaded := request.Clone(request.Context())
	loaded.URL.Path = "/v2/" + LoadedName(host+"/"+match[1]) + "/" + match[2] + "/" + match[3]
	if r.has(loaded) {
		r.Pushed.ServeHTTP(w, loaded)
		return
	}
	r.mirror.serve(w, request, pull{host: host, repository: match[1], isBlob: match[2] == "blobs", reference: match[3]})
}

func isOwnName(name, address string) bool {
	return name == address || name == strings.Replace(address, "127.0.0.1", "localhost", 1)
}

func (r *Registry) has(request *http.Request) bool {
	head := request.Clone(request.Context())
	head.Method = http.MethodHead
	var answer statusWriter
	r.Pushed.ServeHTTP(&answer, head)
	return answer.code == http.StatusOK
}

// statusWriter keeps nothing of an answer but its status.
type statusWriter struct{ code int }

func (*statusWriter) Header() http.Header            { return http.Header{} }
func (*statusWriter) Write(data []byte) (int, error) { return len(data), nil }
func (w *statusWriter) WriteHeader(code int)         { w.code = code }
