package hooks

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

const (
	// lastLines is how much of a log goes with a failure.
	lastLines = 10
	// logPatience is how long a log gets to end, once its hook has.
	logPatience = 3 * time.Second
)

// logs prints what the containers of a hook write. Tilt could not: a hook may be deleted as soon as it ends, and under `tilt down` there is no row.
type logs struct {
	client *cluster.Client
	query  cluster.Query
	pods   *cluster.Cache[*corev1.Pod]
	log    func(string)
	// followed holds each run of a container.
	followed sets.Set[string]
	running  sync.WaitGroup

	mu   sync.Mutex
	last []string
}

func followLogs(ctx context.Context, client *cluster.Client, query cluster.Query, log func(string), changed func()) *logs {
	return &logs{client: client, query: query, log: log, followed: sets.New[string](), pods: cluster.Watch(ctx, client, query, cluster.Decode[*corev1.Pod], changed)}
}

// update follows the containers that have started. It returns why a pod cannot start, if one cannot.
func (l *logs) update(ctx context.Context) (stuck string) {
	pods, _ := l.pods.Items() // the hook is judged without them
	for _, pod := range pods {
		started := l.followPod(ctx, pod)
		if result := readiness.Pod(pod); !started && result.Verdict == readiness.Failing {
			stuck = "pod " + pod.Name + ": " + result.Message
		}
	}
	return stuck
}

func (l *logs) followPod(ctx context.Context, pod *corev1.Pod) (started bool) {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if container.State.Waiting != nil && container.LastTerminationState.Terminated == nil {
			continue
		}
		started = true
		if run := fmt.Sprint(pod.UID, container.Name, container.RestartCount); !l.followed.Has(run) {
			l.followed.Insert(run)
			l.running.Go(func() { l.follow(ctx, pod, container.Name) })
		}
	}
	return started
}

func (l *logs) follow(ctx context.Context, pod *corev1.Pod, container string) {
	stream, err := l.client.FollowLog(ctx, pod.Namespace, pod.Name, container)
	if err != nil {
		l.print(ctx, pod.Name, "cannot read the log: "+err.Error())
		return
	}
	defer func() { _ = stream.Close() }()
	lines := bufio.NewReader(stream)
	for {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		l.print(ctx, pod.Name, string(line))
	}
}

func (l *logs) print(ctx context.Context, pod, line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	l.log("[" + pod + "] " + line)
	l.last = append(l.last[max(0, len(l.last)-lastLines+1):], line)
}

// finish reads the logs to their ends, and words their last lines for an error.
func (l *logs) finish(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	// The watch of the pods may be behind that of their Job.
	_, _ = l.client.List(ctx, l.query, func(item cluster.Item) {
		if pod, decoded := cluster.Decode[*corev1.Pod](item); decoded {
			l.followPod(ctx, pod)
		}
	})
	go func() {
		l.running.Wait()
		cancel()
	}()
	<-ctx.Done()
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.last) == 0 {
		return ""
	}
	return "; its log ends:\n    " + strings.Join(l.last, "\n    ")
}
