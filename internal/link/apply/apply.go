// Package apply applies objects server-side, in an order that works the first time, and with the result that `kubectl apply`
// would give. It tells the errors that time can cure from those that it cannot.
package apply

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/adoption"
	"github.com/crdlink/crdlink/internal/link/fields"
	"github.com/crdlink/crdlink/internal/link/inventory"
)

// maxSends bounds the requests for one object. The server may name only one unknown field at a time.
const maxSends = 100

// Applier applies the objects of one row. It is safe for concurrent use.
type Applier struct {
	Client *cluster.Client
	// DryRun has nothing stored. Each result then says what would have happened.
	DryRun bool
	// Advise words an option for one object, as in `overrides={'job/a': {'replace': True}}`.
	Advise func(ref manifest.Ref, option, value string) string
	Log    func(line string)

	told sync.Map
}

// Target is where a request goes.
type Target struct {
	Resource cluster.Resource
	Ref      manifest.Ref
	// BeforeCreate, if set, may hold back an object that does not exist yet.
	BeforeCreate func(context.Context) *Failure
}

// Action is what an apply has done to an object.
type Action string

// The actions. Only a dry run tells Unchanged from Changed.
const (
	Created   Action = "create"
	Changed   Action = "change"
	Unchanged Action = "leave unchanged"
	Replaced  Action = "replace"
)

// Result is the outcome of an apply.
type Result struct {
	// Live is the object as the cluster now has it. A dry run may leave it empty.
	Live   cluster.Item
	Action Action
	// Reason says why an object was replaced or, in a dry run, which fields change.
	Reason string
	// Trimmed is set if a custom resource was stored without some of its fields.
	Trimmed bool
}

// write is one apply of one object, which may take several requests.
type write struct {
	*Applier
	Target
	Request
	client *cluster.Client
	// object is what is sent. It loses whatever the server refuses and the user cannot have meant.
	object map[string]any

	// live is nil if the object does not exist, or may not be read.
	live   *unstructured.Unstructured
	owners fields.Owners
	// taken holds the fields that have to go, whoever owns them.
	taken *fieldpath.Set
	// original is set once fields are taken that the row never declared. They are given back if the apply fails all the same.
	original []metav1.ManagedFieldsEntry
	// oneVersion is set once the server has failed to convert the managed fields between versions.
	oneVersion bool
	// repeats holds the list items whose keys are repeated.
	repeats             []fieldpath.Path
	emptied, staleLists []fieldpath.Path
	// onlyMetadata is set once an immutable spec with repeats has turned out to be unchanged.
	onlyMetadata bool

	result Result
}

// Apply applies one object.
func (a *Applier) Apply(ctx context.Context, request Request, target Target) (Result, *Failure) {
	w := &write{Applier: a, Target: target, Request: request, client: a.Client, taken: fieldpath.NewSet()}
	if a.DryRun {
		w.client = a.Client.DryRun()
	}
	if w.isSecret() {
		ctx = cluster.WithWarningFilter(ctx, func(text string) string { return redact(text, request.body) })
	}
	err := w.run(ctx)
	if err == nil {
		w.tellWhatStays(ctx)
		w.result.Trimmed = !manifest.BuiltIn(w.Ref.Group) && isTrimmed(request.body, w.result.Live.Raw)
		return w.result, nil
	}
	if w.original != nil && !a.DryRun {
		_ = w.setManagedFields(ctx, w.original) // otherwise the next apply removes them, as this one would have
	}
	failure, isFailure := errors.AsType[*Failure](err)
	if !isFailure {
		failure = w.describe(err)
	}
	return w.result, failure
}

func (w *write) isSecret() bool { return w.Ref.GroupKind() == manifest.SecretKind }

func (w *write) run(ctx context.Context) error {
	if err := w.read(ctx); err != nil {
		return err
	}
	if w.OnlyGroups != nil && !w.narrowWebhooks() {
		w.result.Action = Unchanged
		return nil
	}
	switch {
	case w.live == nil && w.BeforeCreate != nil:
		if failure := w.BeforeCreate(ctx); failure != nil {
			return failure
		}
	case w.live == nil:
	case w.Replace && w.isFailedJob():
		if err := w.replace(ctx, "it has failed"); err != nil {
			return err
		}
	default:
		w.prepareUpdate()
	}
	for sends := 1; ; sends++ {
		if w.DryRun && (w.result.Action == Replaced || w.original != nil || w.oneVersion) {
			w.compare()
			return nil // the server cannot try what depends on an earlier write
		}
		err := w.send(ctx)
		if err == nil {
			w.compare()
			return nil
		}
		if sends == maxSends {
			return err
		}
		if err := w.mend(ctx, err); err != nil {
			return err
		}
	}
}

func (w *write) read(ctx context.Context) error {
	if err := kjson.Unmarshal(w.body, &w.object); err != nil {
		return err
	}
	w.result.Action = Created
	err := w.Client.Get(ctx, w.Resource, w.Ref.Namespace, w.Ref.Name, &w.result.Live)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	if err != nil {
		return err
	}
	w.result.Action = Changed
	w.live, err = w.result.Live.Object(w.Resource)
	if err == nil {
		w.owners = fields.OwnersOf(w.live.GetManagedFields())
	}
	return err
}

func (w *write) prepareUpdate() {
	// Teardown spares what others have in an object that was there before the row.
	if fields.Has(w.object, fieldpath.MakePathOrDie("metadata", "annotations", inventory.OwnerAnnotation)) {
		before := metav1.ObjectMeta{Annotations: w.live.GetAnnotations(), ManagedFields: w.live.GetManagedFields(), CreationTimestamp: w.live.GetCreationTimestamp()}
		annotate(w.object, adoption.OriginAnnotation, adoption.OriginOf(&before))
	}
	w.dropNullsOverValues()
	w.taken = w.owners.Dropped(w.object)
	w.staleLists = w.findStaleLists()
	w.keepInjectedBundles()
}

func (w *write) send(ctx context.Context) error {
	if w.live != nil && !w.DryRun {
		if err := w.takeFields(ctx); err != nil {
			return err
		}
	}
	if w.live != nil {
		w.emptied = w.findEmptied()
	}
	if w.onlyMetadata {
		return w.sendMetadata(ctx)
	}
	if len(w.repeats)+len(w.emptied)+len(w.staleLists) > 0 {
		return w.sendAsUpdate(ctx)
	}
	return w.apply(ctx, w.client, w.object, &w.result.Live)
}

func (w *write) apply(ctx context.Context, client *cluster.Client, object map[string]any, into *cluster.Item) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	*into = cluster.Item{}
	return client.Apply(ctx, w.Resource, w.Ref.Namespace, w.Ref.Name, body, into)
}

// mend changes the write so that the server may accept it. It returns an error if nothing would help.
func (w *write) mend(ctx context.Context, refusal error) error {
	if w.dropUnknownFields(refusal) || w.noteRepeats(refusal) || w.dropRefusedNulls(refusal) || w.useOneVersion(refusal) {
		return nil
	}
	failure := Classify(refusal)
	if w.live == nil || !failure.Immutable && !apierrors.IsInvalid(refusal) {
		return refusal
	}
	if w.live.GetDeletionTimestamp() != nil {
		return errTerminating
	}
	// It was the dry run without the repeats that the server refused.
	if len(w.repeats) > 0 && !w.onlyMetadata && w.hasSpecAsWritten() {
		w.onlyMetadata = true
		return nil
	}
	// What the server would create, and yet refuses as an update, is refused for the sake of the old object.
	if err := w.checkCreation(ctx); apierrors.IsInvalid(err) {
		return err
	} else if err != nil {
		return refusal
	}
	if !failure.Immutable && w.takeLeftovers(refusal) {
		return nil
	}
	failure = w.describe(refusal)
	failure.Immutable = true
	if whyNot := w.whyNotReplace(); whyNot != "" {
		failure.Message += "; " + whyNot
		return failure
	}
	return w.replace(ctx, "it cannot be changed in place")
}

// Once logs a line once, however often an object is applied.
func (a *Applier) Once(line string) {
	if _, told := a.told.LoadOrStore(line, true); !told {
		a.Log(line)
	}
}
