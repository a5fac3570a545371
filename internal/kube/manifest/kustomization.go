package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// checkOnlyLists lets a folder's kustomization be passed over if it does no more than list files beside it, as in kubebuilder's samples.
func checkOnlyLists(folder, name string) error {
	path := filepath.Join(folder, name)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	text, err := readBounded(path, file)
	if err == nil {
		text, err = cleanText(path, text)
	}
	if err != nil {
		return err
	}
	documents, err := decode(path, text)
	for _, doc := range documents {
		fields, _ := doc.value.(map[string]any)
		for key, value := range fields {
			if key != "apiVersion" && key != "kind" && (key != "resources" || !areFilesIn(folder, value)) {
				return fmt.Errorf("%s: it does more than list the files beside it; in a Tiltfile use kustomize(%q), or else pipe kustomize build to -f -", path, folder)
			}
		}
	}
	return err
}

func areFilesIn(folder string, resources any) bool {
	names, _ := resources.([]any)
	return !slices.ContainsFunc(names, func(item any) bool {
		name, _ := item.(string)
		info, err := os.Stat(filepath.Join(folder, name))
		return filepath.Dir(name) != "." || err != nil || info.IsDir()
	})
}
