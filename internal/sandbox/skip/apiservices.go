package skip

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// noteAnnotation is shown by rows. The status cannot hold the note, since the API server rewrites that.
const noteAnnotation = "crdlink.dev/skipped"

// reconcileAPIService has the sandbox answer for an APIService as an API without resources. One that
// does not answer breaks discovery, and with it the deletion of every namespace.
func (c *Controller) reconcileAPIService(ctx context.Context, key objectKey) error {
	current, err := c.get(ctx, key.resource, "", key.name)
	if err != nil {
		return err
	}
	if current == nil {
		c.references.set(key)
		c.answered.set(key)
		return nil
	}
	ref, remote := serviceAt(current.Object, "spec")
	simulated := false
	if remote {
		c.references.set(key, ref)
		simulated, err = c.isSimulated(ctx, ref)
		if err != nil {
			return err
		}
	} else {
		c.references.set(key)
	}
	if !simulated {
		c.answered.set(key)
	}

	desired, err := c.markAPIService(current, ref, simulated)
	if err != nil {
		return err
	}
	current, err = c.write(ctx, key, current, desired)
	if err != nil {
		return err
	}
	// Only now, so that it is never available without its note. The API server repeats a check that came too soon.
	if simulated {
		c.answered.set(key, ref)
	}
	_, err = c.write(ctx, key, current, withoutOwnership(current))
	return err
}

// markAPIService returns a copy that has the note and trusts the sandbox if it is simulated, and has neither if not.
func (c *Controller) markAPIService(current *unstructured.Unstructured, ref servicePort, simulated bool) (*unstructured.Unstructured, error) {
	desired := current.DeepCopy()
	annotations := desired.GetAnnotations()
	delete(annotations, noteAnnotation)
	if simulated {
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations[noteAnnotation] = "it " + note(ref.String()) + ", and serves no resources"
	}
	desired.SetAnnotations(annotations)

	encoded, _, _ := unstructured.NestedString(desired.Object, "spec", "caBundle")
	bundle, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, fmt.Errorf("reading its caBundle: %w", err)
	}
	ours := append([]byte("\n"), c.opts.CA...)
	bundle = bytes.ReplaceAll(bundle, ours, nil)
	// An APIService that verifies nothing may not have a bundle.
	insecure, _, _ := unstructured.NestedBool(desired.Object, "spec", "insecureSkipTLSVerify")
	if simulated && !insecure {
		bundle = append(bundle, ours...)
	}
	if len(bundle) == 0 {
		unstructured.RemoveNestedField(desired.Object, "spec", "caBundle")
		return desired, nil
	}
	return desired, unstructured.SetNestedField(desired.Object, base64.StdEncoding.EncodeToString(bundle), "spec", "caBundle")
}

// withoutOwnership gives up the fields that the sandbox wrote, so that the next server-side apply of a caBundle meets no conflict.
func withoutOwnership(obj *unstructured.Unstructured) *unstructured.Unstructured {
	managers := obj.GetManagedFields()
	others := slices.DeleteFunc(slices.Clone(managers), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldManager })
	if len(others) == len(managers) {
		return obj
	}
	obj = obj.DeepCopy()
	obj.SetManagedFields(others)
	return obj
}
