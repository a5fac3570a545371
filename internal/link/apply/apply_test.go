package apply

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

func object(t *testing.T, yaml string) *unstructured.Unstructured {
	objects, err := manifest.Read("test", []byte(yaml))
	require.NoError(t, err)
	return objects[0].Unstructured
}

func TestWaves(t *testing.T) {
	hooks := func(groups string) string {
		return "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, webhooks: [{rules: [{apiGroups: [own.test]}]}, {rules: [{apiGroups: [" + groups + "]}]}]}"
	}
	for yaml, want := range map[string]Wave{
		hooks("own.test"):   Guards,
		hooks("other.test"): Interceptors,
		hooks("''"):         Interceptors,
		hooks("'*'"):        Interceptors,
		"{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration}": Interceptors,
		"{apiVersion: v1, kind: Namespace}":                                                   Definitions,
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role}":                              Roles,
		"{apiVersion: v1, kind: ServiceAccount}":                                              Support,
		"{apiVersion: apps/v1, kind: Deployment}":                                             Workloads,
		"{apiVersion: own.test/v1, kind: Namespace}":                                          Custom,
	} {
		assert.Equal(t, want, WaveOf(object(t, yaml), sets.New("own.test")), yaml)
	}
}

func TestClassify(t *testing.T) {
	status := func(code int32, message string) error {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: message}}
	}
	for name, c := range map[string]struct {
		err       error
		retryable bool
	}{
		"no connection":           {errors.New("connection refused"), true},
		"a silent webhook":        {status(500, `failed calling webhook "a": EOF`), true},
		"a webhook to be skipped": {status(500, `failed calling webhook "a": 502 nothing answers for Service a/b because its pods are simulated`), true},
		"a simulated conversion":  {status(500, `conversion webhook for a/v2 failed: 502 nothing answers for Service a/b because its pods are simulated`), false},
		"a starting conversion":   {status(500, `conversion webhook for a/v2 failed: connection refused`), true},
		"an external webhook":     {status(500, `failed calling webhook "a": 502 the sandbox does not connect to Service a/b`), false},
		"too many requests":       {status(429, "slow down"), true},
		"an unknown kind":         {status(404, "the server could not find the requested resource"), true},
		"a terminating namespace": {status(403, "unable to create new content in namespace a because it is being terminated"), true},
		"a late service account":  {status(403, "error looking up service account a/b"), true},
		"an unknown field":        {status(500, "failed to create typed patch object: .spec.a: field not declared in schema"), false},
		"a denial with code 500":  {status(500, `admission webhook "a" denied the request: no`), false},
		"forbidden":               {status(403, "cannot patch resource"), false},
		"invalid":                 {status(422, "spec.size: must be positive"), false},
	} {
		assert.Equal(t, c.retryable, Classify(c.err).Retryable, name)
	}
}

func TestPrepareUntiesASavedObjectAndLeavesTheOriginal(t *testing.T) {
	const saved = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, uid: u, resourceVersion: '7', managedFields: [{}], annotations: {a: b}}}"
	obj := object(t, saved)
	request, err := Prepare(obj, map[string]string{"c": "d"}, Options{})
	require.NoError(t, err)
	assert.JSONEq(t, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "annotations": {"a": "b", "c": "d"}}}`, string(request.body))
	assert.Equal(t, object(t, saved), obj)
}
