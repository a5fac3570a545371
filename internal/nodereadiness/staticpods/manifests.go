// Package staticpods tells whether each of a node's static pods has its mirror pod.
package staticpods

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/sets"
	utilio "k8s.io/utils/io"

	"github.com/crdlink/crdlink/internal/kube/yaml"
)

// maxManifest is the kubelet's limit.
const maxManifest = 10 << 20

// skipped is why the kubelet would not load a file. Any other error means that we cannot tell.
type skipped string

func (s skipped) Error() string { return string(s) }

// expected returns, as namespace/name, the pods that a kubelet would load from path. It notes the files that it skips.
func expected(path, node string, notes io.Writer) (sets.Set[string], error) {
	files, err := candidates(path)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	decoder := serializer.NewCodecFactory(scheme).UniversalDeserializer()
	names := sets.New[string]()
	for _, file := range files {
		pod, err := readPod(file, decoder)
		if why, isSkipped := errors.AsType[skipped](err); isSkipped {
			fmt.Fprintf(notes, "skipping %q as the kubelet does: %s\n", file, why)
			continue
		} else if err != nil {
			return nil, err
		}
		names.Insert(cmp.Or(pod.Namespace, metav1.NamespaceDefault) + "/" + pod.Name + "-" + node)
	}
	return names, nil
}

// candidates returns a folder's entries but the hidden ones, or a file itself.
func candidates(path string) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		return []string{path}, nil
	case !info.IsDir():
		return nil, fmt.Errorf("neither a folder nor a file: %s", path)
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files, err
}

func readPod(path string, decoder runtime.Decoder) (*corev1.Pod, error) {
	text, err := readRegular(path)
	if err != nil {
		return nil, err
	}
	// A stream splitter would see documents that the kubelet does not.
	text, err = yaml.ToJSON(text)
	if err != nil {
		return nil, skipped("it is not YAML")
	}
	// The decoder's errors can quote the whole file, secrets and all.
	object, _, err := decoder.Decode(text, nil, nil)
	pod, isPod := object.(*corev1.Pod)
	switch {
	case err != nil || !isPod:
		return nil, skipped("its first document is not a well-formed v1 Pod")
	case pod.Name == "":
		return nil, skipped("it has no metadata.name")
	}
	if reference := apiReference(&pod.Spec); reference != "" {
		return nil, skipped("a static pod may not use " + reference)
	}
	return pod, nil
}

func readRegular(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENOTDIR):
		return nil, skipped("it is a link to nothing; if its target is on the host, mount that at the same path")
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, skipped("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := utilio.ReadAtMost(file, maxManifest)
	if errors.Is(err, utilio.ErrLimitReached) {
		return nil, skipped("it reaches the limit of 10 MiB")
	}
	return text, err
}
