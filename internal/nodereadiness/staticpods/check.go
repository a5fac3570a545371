package staticpods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// The exit codes of node-problem-detector's plugin protocol.
const (
	Mirrored   = 0
	Missing    = 1
	CannotTell = 2
)

// maxLine is what the detector keeps of a plugin's output, in bytes.
const maxLine = 80

// Check looks at one node.
type Check struct {
	Path, Node       string
	AllowMissingPath bool
	// Connect is called only if there is a pod to look for.
	Connect func() (*rest.Config, error)
	// Details gets what does not fit in the result's line.
	Details io.Writer
}

// Result is an exit code and its message.
type Result struct {
	Code int
	text string
}

// Undecided is the result of a check that could not be made. Its cause must be the same each time, or the node's status churns.
func Undecided(cause string) Result { return Result{CannotTell, "cannot tell: " + cause} }

// String is one line of ASCII that the detector will not cut.
func (r Result) String() string {
	line := strings.Map(func(c rune) rune {
		if c < ' ' || c > '~' {
			return '?'
		}
		return c
	}, r.text)
	if len(line) > maxLine {
		return line[:maxLine-3] + "..."
	}
	return line
}

// Run returns when ctx ends, even from a read that hangs.
func (c Check) Run(ctx context.Context) Result {
	result := make(chan Result, 1)
	go func() { result <- c.run(ctx) }()
	select {
	case r := <-result:
		if ctx.Err() == nil {
			return r
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(c.Details, "timed out while reading the manifests or listing the pods; see --timeout")
	return Undecided("timed out")
}

func (c Check) run(ctx context.Context) Result {
	node := strings.ToLower(c.Node)
	if _, err := os.Stat(c.Path); errors.Is(err, fs.ErrNotExist) {
		if c.AllowMissingPath {
			return Result{Mirrored, "0 missing of 0"}
		}
		fmt.Fprintf(c.Details, "%s does not exist; mount it, or pass --allow-missing-dir if this node has none\n", c.Path)
		return Undecided("no folder " + c.Path)
	}
	wanted, err := expected(c.Path, node, c.Details)
	if err != nil {
		return c.unreadable(err)
	}
	missing := wanted
	if len(wanted) > 0 {
		mirrors, err := c.mirrors(ctx, node)
		if err != nil {
			fmt.Fprintf(c.Details, "listing the pods of node %s: %v\n", node, err)
			return Undecided("listing the node's pods: " + cmp.Or(string(apierrors.ReasonForError(err)), "no usable answer"))
		}
		missing = wanted.Difference(mirrors)
	}
	if len(missing) == 0 {
		return Result{Mirrored, fmt.Sprintf("0 missing of %d", len(wanted))}
	}
	names := strings.Join(sets.List(missing), ", ")
	fmt.Fprintf(c.Details, "no mirror pod yet for %q\n", names)
	return Result{Missing, fmt.Sprintf("%d missing: %s", len(missing), names)}
}

func (c Check) unreadable(err error) Result {
	fmt.Fprintf(c.Details, "reading the manifests: %v\n", err)
	if errors.Is(err, fs.ErrPermission) {
		fmt.Fprintln(c.Details, "run the check as root, as the kubelet runs")
	}
	// The cause goes first, where a long path cannot push it off the line.
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return Undecided(fmt.Sprintf("%v: %s", file.Err, file.Path))
	}
	return Undecided(err.Error())
}

// mirrors goes by name alone, since the hash of a manifest differs between versions of the kubelet.
func (c Check) mirrors(ctx context.Context, node string) (sets.Set[string], error) {
	config, err := c.Connect()
	if err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	onNode := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()}
	pods, err := client.Resource(corev1.SchemeGroupVersion.WithResource("pods")).List(ctx, onNode)
	if err != nil {
		return nil, err
	}
	found := sets.New[string]()
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil && metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) {
			found.Insert(pod.Namespace + "/" + pod.Name)
		}
	}
	return found, nil
}
