package main

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

const suffix = ".tar.gz"

// fileTime, with fixed modes and owners, lets the same sources give the same archive.
var fileTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// tree is the files below some roots, and the mode that they get.
type tree struct {
	files fs.FS
	roots []string
	mode  int64
}

// pack writes dir/NAME.tar.gz, which unpacks into one folder NAME, and returns its SHA-256.
func pack(dir, name string, trees []tree) ([]byte, error) {
	out, err := os.Create(filepath.Join(dir, name+suffix))
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	zipped := gzip.NewWriter(io.MultiWriter(out, hash))
	archive := tar.NewWriter(zipped)
	for _, t := range trees {
		for _, root := range t.roots {
			err = errors.Join(err, t.add(archive, name, root))
		}
	}
	err = errors.Join(err, archive.Close(), zipped.Close(), out.Close())
	if err != nil {
		return nil, errors.Join(err, os.Remove(out.Name()))
	}
	return hash.Sum(nil), nil
}

func (t tree) add(archive *tar.Writer, folder, root string) error {
	return fs.WalkDir(t.files, root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !shipped(entry.Name()) {
			return err
		}
		data, err := fs.ReadFile(t.files, file)
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Name: path.Join(folder, file), Size: int64(len(data)), Mode: t.mode, ModTime: fileTime}); err != nil {
			return err
		}
		_, err = archive.Write(data)
		return err
	})
}

// shipped is false for hidden files, and for those that are of no use without the Go module.
func shipped(name string) bool {
	return !strings.HasPrefix(name, ".") && path.Ext(name) != ".go" && name != "Dockerfile"
}
