package tools

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// maker is a loopback stand-in for a release host, serving one tool.
type maker struct {
	download, checksums http.HandlerFunc
	requests            atomic.Int32
}

func (m *maker) publish(t *testing.T, version, member string) []Tool {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		if r.URL.Path == "/checksums.txt" {
			m.checksums(w, r)
		} else {
			m.download(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return []Tool{{Name: "tool", Version: version, url: server.URL + "/tool.bin", checksumsURL: server.URL + "/checksums.txt", member: member}}
}

func serve(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func sum(body string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
}

func honest(body string) *maker {
	return &maker{download: serve(body), checksums: serve(sum(body) + "  tool.bin\n")}
}

func tarGz(t *testing.T, files map[string]string) string {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for name, body := range files {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(body)), Mode: 0o644}))
		_, err := io.WriteString(archive, body)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, zipped.Close())
	return out.String()
}

func read(t *testing.T, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func list(t *testing.T, path ...string) (names []string) {
	entries, err := os.ReadDir(filepath.Join(path...))
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestAReleaseIsInstalledOnceAndReplacedWhenItsPinChanges(t *testing.T) {
	t.Setenv("PATH", t.TempDir()) // no conda, so Auto means Releases
	dir := t.TempDir()
	first := honest("one")
	pins := first.publish(t, "1", "")
	var progress strings.Builder
	require.NoError(t, Install(t.Context(), dir, pins, Auto, &progress))
	assert.Equal(t, "one", read(t, dir, "tool"))
	assert.Equal(t, "Installing into "+dir+", once\nDownloading "+pins[0].url+"\n  100% of 0.0 MiB\nInstalled tool 1\n", progress.String())

	progress.Reset()
	require.NoError(t, Install(t.Context(), dir, pins, Auto, &progress))
	assert.Empty(t, progress.String())
	assert.EqualValues(t, 2, first.requests.Load())

	require.NoError(t, os.Remove(filepath.Join(dir, "tool")))
	require.NoError(t, Install(t.Context(), dir, pins, Auto, io.Discard))
	inUse, err := os.Open(filepath.Join(dir, "tool"))
	require.NoError(t, err)
	defer inUse.Close()

	archive := tarGz(t, map[string]string{"./linux/tool": "two", "linux/LICENSE": "text", "tool": "decoy"})
	require.NoError(t, Install(t.Context(), dir, honest(archive).publish(t, "2", "linux/tool"), Auto, io.Discard))
	assert.Equal(t, "two", read(t, dir, "tool"))
	assert.Equal(t, []string{stateDir, "tool"}, list(t, dir))
	old, err := io.ReadAll(inUse)
	require.NoError(t, err)
	assert.Equal(t, "one", string(old), "a running copy is not written over")
}

func TestInstallsIntoOneFolderTakeTurns(t *testing.T) {
	dir := t.TempDir()
	host := honest("one")
	pins := host.publish(t, "1", "")
	var installs sync.WaitGroup
	for range 4 {
		installs.Go(func() { assert.NoError(t, Install(t.Context(), dir, pins, Releases, io.Discard)) })
	}
	installs.Wait()
	assert.EqualValues(t, 2, host.requests.Load())
}

func TestABadReleaseChangesNothing(t *testing.T) {
	promise := func(size int, then http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(size))
			then(w, r)
		}
	}
	good := serve(sum("new"))
	archive := tarGz(t, map[string]string{"tool": strings.Repeat("new", 1000)})
	for _, test := range []struct {
		name, member, want string
		host               *maker
		idleTimeout        time.Duration
	}{
		{name: "wrong checksum", host: &maker{download: serve("bad"), checksums: good}, want: "its makers publish " + sum("new")},
		{name: "download not found", host: &maker{download: http.NotFound, checksums: good}, want: "tool.bin: the server answered 404"},
		{name: "checksums not found", host: &maker{download: serve("new"), checksums: http.NotFound}, want: "checksums.txt: the server answered 404"},
		{name: "a login page for checksums", host: &maker{download: serve("new"), checksums: serve("<html>")}, want: "holds no SHA-256 for tool.bin"},
		{name: "endless checksums", host: &maker{checksums: serve(strings.Repeat("a", maxChecksumsSize+1))}, want: "larger than 1 MiB"},
		{name: "a dropped connection", host: &maker{checksums: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }}, want: "check the network"},
		{name: "truncated", host: &maker{download: promise(3, serve("ne")), checksums: good}, want: "broke off after 2 bytes"},
		{name: "too large", host: &maker{download: promise(maxDownloadSize+1, serve("")), checksums: good}, want: "larger than 1024 MiB"},
		{
			name: "silent server", idleTimeout: 50 * time.Millisecond, want: "nothing arrived for 50ms",
			host: &maker{checksums: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		},
		{name: "not an archive", host: honest("this is not gzip"), member: "tool", want: "gzip: invalid header"},
		{name: "half an archive", host: honest(archive[:len(archive)/2]), member: "tool", want: "unexpected EOF"},
		{name: "archive without the tool", host: honest(archive), member: "bin/tool", want: "holds no file bin/tool"},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, Install(t.Context(), dir, honest("old").publish(t, "1", ""), Releases, io.Discard))

			in := installer{dir: dir, progress: io.Discard, idleTimeout: cmp.Or(test.idleTimeout, time.Minute)}
			err := in.install(t.Context(), test.host.publish(t, "2", test.member), Releases)
			assert.ErrorContains(t, err, "tool 2 was not installed")
			assert.ErrorContains(t, err, test.want)
			assert.Equal(t, "old", read(t, dir, "tool"))
			assert.Equal(t, "1", read(t, dir, stateDir, "tool.version"))
			assert.Equal(t, []string{"lock", "tool.version"}, list(t, dir, stateDir))
		})
	}
}

func TestFindChecksum(t *testing.T) {
	want, other := sum("a"), sum("b")
	for text, found := range map[string]bool{
		want:                                          true,
		strings.ToUpper(want) + "\n":                  true,
		"\ufeff" + want + "  a.tgz\r\n":               true,
		other + "  b.tgz\n" + want + " *a.tgz\n":      true,
		want + "  ./a.tgz\n" + other + "  a.tgz.sbom": true,
		other + "  b.tgz\n":                           false,
		want[:62]:                                     false,
		"":                                            false,
	} {
		got, ok := findChecksum(text, "a.tgz")
		if assert.Equal(t, found, ok, "%q", text) && found {
			assert.Equal(t, want, got, "%q", text)
		}
	}
}

// The real micromamba is what `make tools` runs. This stand-in shows what it is asked, and can fail.
const condaStandIn = `#!/bin/sh
PATH=/usr/bin:/bin
mkdir -p "$4/bin"
case "$*" in *broken*) exit 1 ;; esac
prefix=$4; shift 4
echo "$*" > "$prefix/bin/tool" && chmod +x "$prefix/bin/tool"
`

func TestCondaIsPreferredAndKeepsOnlyEnvironmentsInUse(t *testing.T) {
	path, dir := t.TempDir(), t.TempDir()
	t.Setenv("PATH", path)
	install := func(version string, source Source) error {
		in := installer{dir: dir, platform: "linux/amd64", progress: io.Discard}
		return in.install(t.Context(), []Tool{{Name: "tool", Version: version, condaPackage: "pkg"}}, source)
	}
	require.ErrorContains(t, install("1", Conda), "none of micromamba, mamba and conda is on PATH")
	require.ErrorContains(t, install("1", "pip"), `unknown source "pip"`)

	require.NoError(t, os.WriteFile(filepath.Join(path, "mamba"), []byte(condaStandIn), 0o700))
	require.NoError(t, install("1", Auto))
	require.NoError(t, install("2", Auto))
	require.ErrorContains(t, install("broken", Auto), "mamba could not install the tools")

	assert.Equal(t, "--override-channels --channel conda-forge pkg==2\n", read(t, dir, "tool"))
	envs, err := filepath.Glob(filepath.Join(dir, stateDir, envPrefix+"*"))
	require.NoError(t, err)
	assert.Len(t, envs, 1)
}

func TestTheSourceFollowsThePlatform(t *testing.T) {
	const fromConda = "mamba could not install"
	for _, c := range []struct {
		platform string
		hasConda bool
		source   Source
		want     string
	}{
		{"linux/amd64", true, Auto, fromConda},
		{"linux/amd64", false, Auto, "404 Not Found"},
		{"linux/arm64", true, Auto, "404 Not Found"},
		{"linux/arm64", true, Conda, fromConda},
		{"darwin/arm64", true, Auto, fromConda},
		{"darwin/arm64", true, Releases, "install micromamba"},
		{"darwin/arm64", false, Auto, "install micromamba"},
		{"darwin/amd64", true, Auto, "neither the makers of kube-apiserver nor conda-forge publish a build for darwin/amd64"},
	} {
		t.Run(fmt.Sprint(c.platform, c.hasConda, c.source), func(t *testing.T) {
			path := t.TempDir()
			t.Setenv("PATH", path)
			if c.hasConda {
				require.NoError(t, os.WriteFile(filepath.Join(path, "mamba"), []byte("#!/bin/sh\nexit 1\n"), 0o700))
			}
			makers := httptest.NewServer(http.NotFoundHandler())
			defer makers.Close()
			goos, goarch, _ := strings.Cut(c.platform, "/")
			tool := ControlPlane(goos, goarch)[0]
			if tool.url != "" {
				tool.url = makers.URL
				tool.checksumsURL = makers.URL
			}
			in := installer{dir: t.TempDir(), platform: c.platform, progress: io.Discard, idleTimeout: time.Minute}
			assert.ErrorContains(t, in.install(t.Context(), []Tool{tool}, c.source), c.want)
		})
	}
}
