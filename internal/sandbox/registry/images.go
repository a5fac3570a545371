package registry

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The images that every such sandbox has, below its registry's address.
const (
	// PauseImage holds a pod's namespaces open.
	PauseImage = "crdlink/pause:1"
	// BaseImage is for static programs: a user other than root, a /tmp, and the host's certificate authorities.
	BaseImage = "crdlink/base:latest"
)

const nonRoot = "65532"

// File is one in an image. A name that ends in a slash is a folder's.
type File struct {
	Name string
	Mode int64
	Data []byte
	// Link makes it a symbolic link.
	Link string
}

// Image returns one of a single layer, for this machine's architecture.
func Image(config v1.Config, files ...File) (v1.Image, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	var errs []error
	for _, file := range files {
		header := &tar.Header{Name: file.Name, Mode: file.Mode, Size: int64(len(file.Data)), Linkname: file.Link}
		if file.Link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		errs = append(errs, writer.WriteHeader(header))
		_, err := io.Copy(writer, bytes.NewReader(file.Data))
		errs = append(errs, err)
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err := mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err := errors.Join(append(errs, err, writer.Close())...); err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, static.NewLayer(archive.Bytes(), types.OCIUncompressedLayer))
}

// Push writes an image to a registry on loopback.
func Push(ctx context.Context, reference string, image v1.Image) error {
	parsed, err := name.ParseReference(reference, name.Insecure)
	if err == nil {
		err = remote.Write(parsed, image, remote.WithContext(ctx))
	}
	if err != nil {
		return fmt.Errorf("pushing %s: %w", reference, err)
	}
	return nil
}

// PushOwnImages fills the registry at an address.
func PushOwnImages(ctx context.Context, address string) error {
	program, err := pauseProgram(runtime.GOARCH)
	if err != nil {
		return err
	}
	pause, pauseErr := Image(v1.Config{Entrypoint: []string{"/pause"}, User: nonRoot}, File{Name: "pause", Mode: 0o755, Data: program})
	base, baseErr := Image(v1.Config{User: nonRoot + ":" + nonRoot, Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"}},
		File{Name: "tmp/", Mode: 0o1777},
		File{Name: "etc/passwd", Mode: 0o644, Data: []byte("root:x:0:0::/:\nnonroot:x:" + nonRoot + ":" + nonRoot + "::/tmp:\n")},
		File{Name: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644, Data: hostAuthorities()},
		// kubebuilder's Deployment runs the first, and ko builds ./cmd as the second.
		File{Name: "manager", Link: "/ko-app/cmd"})
	if err := errors.Join(pauseErr, baseErr); err != nil {
		return err
	}
	return errors.Join(Push(ctx, address+"/"+PauseImage, pause), Push(ctx, address+"/"+BaseImage, base))
}

// hostAuthorities looks where Debian and Fedora keep them.
func hostAuthorities() []byte {
	debian, _ := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
	fedora, _ := os.ReadFile("/etc/pki/tls/certs/ca-bundle.crt")
	return append(debian, fedora...)
}
