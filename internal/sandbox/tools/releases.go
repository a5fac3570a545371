package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

const (
	maxChecksumsSize = 1 << 20
	maxDownloadSize  = 1 << 30
)

func (in installer) fromReleases(ctx context.Context, tools []Tool) error {
	for _, tool := range tools {
		switch {
		case tool.url != "":
		case slices.Contains(condaPlatforms, in.platform):
			return fmt.Errorf("the makers of %s publish no build for this system: install micromamba, so that it can come from conda-forge", tool.Name)
		default:
			return fmt.Errorf("neither the makers of %s nor conda-forge publish a build for %s: build it from source, or use a cluster other than the sandbox", tool.Name, in.platform)
		}
	}
	for _, tool := range tools {
		if err := in.fromRelease(ctx, tool); err != nil {
			return fmt.Errorf("%s %s was not installed: %w", tool.Name, tool.Version, err)
		}
	}
	return nil
}

func (in installer) fromRelease(ctx context.Context, tool Tool) error {
	// Several tools may come in one archive.
	file := filepath.Join(in.scratch(), fmt.Sprintf("%x.download", sha256.Sum256([]byte(tool.url))))
	if _, err := os.Stat(file); err != nil {
		if err := in.download(ctx, tool, file); err != nil {
			return err
		}
	}
	if tool.member != "" {
		archive := file
		file = filepath.Join(in.scratch(), tool.Name)
		if err := writeExecutable(file, func(w io.Writer) error { return extract(archive, tool.member, w) }); err != nil {
			return fmt.Errorf("unpacking %s: %w", tool.url, err)
		}
	}
	return in.place(tool, file)
}

func (in installer) download(ctx context.Context, tool Tool, file string) error {
	fmt.Fprintf(in.progress, "Downloading %s\n", tool.url)
	var checksums bytes.Buffer
	if err := in.fetch(ctx, tool.checksumsURL, maxChecksumsSize, &checksums, io.Discard); err != nil {
		return err
	}
	want, ok := findChecksum(checksums.String(), path.Base(tool.url))
	if !ok {
		return fmt.Errorf("%s holds no SHA-256 for %s, so the download cannot be checked", tool.checksumsURL, path.Base(tool.url))
	}
	hash := sha256.New()
	if err := writeExecutable(file, func(w io.Writer) error {
		return in.fetch(ctx, tool.url, maxDownloadSize, io.MultiWriter(w, hash), in.progress)
	}); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has SHA-256 %s, but its makers publish %s: try again, and do not trust that file if it persists", tool.url, got, want)
	}
	return nil
}

// findChecksum reads a file that is one bare SHA-256, or lines of `SHA-256 NAME`.
func findChecksum(text, name string) (string, bool) {
	text, _ = unicode.UTF8BOM.NewDecoder().String(text) // it replaces bad bytes, and never fails
	text = strings.TrimSpace(text)
	sum := text
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == name {
			sum = fields[0]
		}
	}
	raw, err := hex.DecodeString(sum)
	return hex.EncodeToString(raw), err == nil && len(raw) == sha256.Size
}

func writeExecutable(path string, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	err = write(f)
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// extract copies one regular file out of a .tar.gz. No name in the archive reaches the file system.
func extract(archive, member string, to io.Writer) error {
	f, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	files := tar.NewReader(unzipped)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("it holds no file %s", member)
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || path.Clean(header.Name) != member {
			continue
		}
		if header.Size > maxDownloadSize {
			return fmt.Errorf("%s is larger than %d MiB", member, maxDownloadSize>>20)
		}
		_, err = io.Copy(to, files)
		return err
	}
}
