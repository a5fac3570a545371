package host

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/testenv"
)

var shared testenv.PackageSandbox

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

// operator is a Deployment whose container a script plays.
type operator struct {
	*testenv.World
	*Group
	t       *testing.T
	spec    Spec
	locks   string
	client  *cluster.Client
	rebuilt atomic.Int32
	stop    func()

	mu  sync.Mutex
	log []string
}

// newOperator takes the inside of a container's YAML, and that of its pod's list of volumes.
func newOperator(t *testing.T, script, container, volumes string) *operator {
	t.Parallel()
	w := testenv.NewWorld(t, shared.Cluster(t))
	objects := w.Objects(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: op}, spec: {selector: {matchLabels: {app: op}},
		template: {metadata: {labels: {app: op}}, spec: {serviceAccountName: op, volumes: [%s], containers: [{name: manager, image: op, %s}]}}}}`, volumes, container))
	request := Request{Run: map[string]Command{"deployment/op": {script: script}}, Env: map[string]string{"KUBECTL": testenv.Tool(t, "kubectl")}, Namespace: w.Namespace, Sandbox: true, Simulated: true}
	processes, objects, err := Plan(request, objects)
	require.NoError(t, err)
	w.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: op}}")
	for _, obj := range objects {
		text, err := json.Marshal(obj.Object)
		require.NoError(t, err)
		w.Apply(string(text))
	}
	client, err := cluster.New(w.Cluster.Config, w.Namespace)
	require.NoError(t, err)
	return &operator{World: w, t: t, client: client, locks: t.TempDir(), spec: Spec{Processes: processes, Dir: t.TempDir()}}
}

func (o *operator) start() *operator {
	log := func(line string) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.log = append(o.log, line)
	}
	var err error
	o.Group, err = NewGroup(o.spec, Options{
		Client: o.client, Kubeconfig: o.Kubeconfig, Folder: o.t.TempDir(), Locks: o.locks, Owner: "the test",
		Log: log, Output: log, Changed: func() {}, Rebuilt: func() { o.rebuilt.Add(1) },
	})
	require.NoError(o.t, err)
	o.stop = testenv.Background(o.t, func(ctx context.Context) error { o.Run(ctx); return nil })
	o.t.Cleanup(func() {
		if o.t.Failed() {
			o.t.Log(o.Statuses(), "\n", strings.Join(o.lines(""), "\n"))
		}
		o.stop()
	})
	o.Applied()
	return o
}

func (o *operator) lines(prefix string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.log), func(line string) bool { return !strings.HasPrefix(line, prefix) })
}

func (o *operator) awaitLine(prefix string) string {
	o.t.Helper()
	testenv.Until(o.t, "it prints "+prefix, func() bool { return len(o.lines(prefix)) > 0 })
	return o.lines(prefix)[0]
}

// await waits for the first status, which is the build's unless that has succeeded.
func (o *operator) await(verdict readiness.Verdict, text string) {
	o.t.Helper()
	testenv.Until(o.t, fmt.Sprint("it is ", verdict, " ", text), func() bool {
		status := o.Statuses()[0]
		return status.Verdict == verdict && strings.Contains(status.Message, o.Expand(text))
	})
}

func (o *operator) write(name, text string) []string {
	path := filepath.Join(o.spec.Dir, name)
	require.NoError(o.t, os.WriteFile(path, []byte(text), 0o600))
	return []string{path}
}

const (
	idle = "exec sleep 600"
	// passing makes a process ready at once.
	passing = `readinessProbe: {exec: {command: ["true"]}}`
)

func TestAProcessGetsWhatItsContainerWould(t *testing.T) {
	o := newOperator(t, `echo "given $POD $1 $2"; while :; do echo "read $(cat "${2#*=}") $(cat "$TMPDIR/certs/key")"; sleep 0.05; done; : "$@"`,
		passing+`, args: [--leader-elect, --config=/etc/config.yaml], env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],
		volumeMounts: [{name: certs, mountPath: /tmp/certs}, {name: config, mountPath: /etc/config.yaml, subPath: file}, {name: scratch, mountPath: /tmp}]`,
		`{name: certs, secret: {secretName: certs}}, {name: config, configMap: {name: config}}, {name: scratch, emptyDir: {}}`).start()
	o.await(readiness.Waiting, "waiting for Secret certs, which volume certs needs")
	o.Apply("{apiVersion: v1, kind: Secret, metadata: {name: certs}, stringData: {key: k1}}")
	o.await(readiness.Waiting, "waiting for ConfigMap config")
	assert.False(t, testenv.HasCondition("Available", "True")(o.Get("Deployment", "op")))
	o.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {file: c1}}")
	o.awaitLine("read c1 k1")
	o.awaitLine("given " + o.List("Pod", "")[0].GetName() + " --leader-elect=false --config=/")
	o.awaitLine("note: deployment/op: --leader-elect is turned off")
	o.Await("Deployment", "op", testenv.HasCondition("Available", "True"))

	o.Patch("Secret", "certs", `{"stringData": {"key": "k2"}}`)
	o.Patch("ConfigMap", "config", `{"data": {"file": "c2"}}`)
	o.awaitLine("read c2 k2")
	assert.Len(t, o.lines("Starting"), 1)

	o.Patch("Deployment", "op", `{"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}}`)
	testenv.Until(t, "it has restarted", func() bool { return len(o.lines("given")) == 2 })

	o.stop()
	assert.NoDirExists(t, o.options.Folder)
	o.Await("Deployment", "op", testenv.HasCondition("Available", "False"))
}

func TestAProcessIsItsServiceAccountAndShowsAMissingRight(t *testing.T) {
	const whoami = `"$KUBECTL" auth whoami -o jsonpath={.status.userInfo.username}`
	o := newOperator(t, `echo "is $(`+whoami+`) $(KUBECONFIG= `+whoami+`)"; until "$KUBECTL" get secrets; do sleep 0.2; done; `+idle, passing, "").start()
	account := o.Expand("system:serviceaccount:NAMESPACE:op")
	assert.Equal(t, "is "+account+" "+account, o.awaitLine("is "))
	o.await(readiness.Failing, `secrets is forbidden: User "`+account+`" cannot list resource "secrets"`)

	o.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: op}, rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: op}, roleRef: {kind: Role, name: op}, subjects: [{kind: ServiceAccount, name: op}]}`)
	o.await(readiness.Ready, "")

	tokenFile := filepath.Join(o.options.Folder, "0", "root", serviceAccountPath, "token")
	before, err := os.ReadFile(tokenFile)
	require.NoError(t, err)
	o.Delete("ServiceAccount", "op")
	o.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: op}}")
	testenv.Until(t, "the token is the new account's", func() bool {
		now, err := os.ReadFile(tokenFile)
		return err == nil && string(now) != string(before)
	})
}

func TestATokenIsRenewedHalfWayThroughItsLife(t *testing.T) {
	o := newOperator(t, idle, passing, "")
	due := cluster.NewSignal()
	issuer := &tokens{client: o.client, account: &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: "op"}}, due: due.Notify, issued: map[tokenKey]token{}}
	issue := func() string {
		text, err := issuer.Token(t.Context(), corev1.ServiceAccountTokenProjection{})
		require.NoError(t, err)
		return text
	}
	first, key := issue(), tokenKey{seconds: defaultTokenSeconds}
	assert.Equal(t, first, issue())
	assert.InDelta(t, defaultTokenSeconds/2, issuer.issued[key].renewAt.Unix()-metav1.Now().Unix(), 60)

	issuer.issued[key] = token{first, metav1.Now().Time}
	issuer.awaitRenewal(t.Context(), issuer.issued[key].renewAt)
	assert.Len(t, due, 1)
	assert.NotEqual(t, first, issue())
}

func TestACrashShowsWithItsOutputUntilTheProcessIsSteady(t *testing.T) {
	o := newOperator(t, `[ -e mended ] || { echo no database; exit 3; }; `+idle, "tty: false", "").start()
	o.await(readiness.Failing, "exit status 3, and is started again; its last output:\n    no database")
	o.write("mended", "")
	o.await(readiness.Ready, "")
	assert.Zero(t, o.rebuilt.Load())
}

func TestAFailedBuildLeavesTheOldProcessRunning(t *testing.T) {
	o := newOperator(t, `echo "runs $(cat built)"; : program ; `+idle, passing, "")
	o.spec.Build = Command{script: `echo same > generated; if grep broken source; then exit 1; fi; cp source built; cp /bin/sh program`}
	generated := o.write("generated", "same\n")
	o.spec.Deps = slices.Concat(generated, o.write("source", "one"))
	o.start().await(readiness.Ready, "")
	assert.False(t, o.NoteWrites(append(generated, filepath.Join(o.spec.Dir, "program"))), "a generator's output would start build after build")

	require.True(t, o.NoteWrites(o.write("source", "broken")))
	o.Rebuild()
	o.await(readiness.Failed, "its last output:\n    broken")
	assert.Equal(t, readiness.Ready, o.Statuses()[1].Verdict)

	require.True(t, o.NoteWrites(o.write("source", "two")))
	o.Rebuild()
	o.awaitLine("runs two")
	testenv.Until(t, "the rebuild is announced", func() bool { return o.rebuilt.Load() == 1 })

	o.Rebuild()
	o.await(readiness.Ready, "")
	testenv.Until(t, "it has restarted", func() bool { return len(o.lines("runs")) == 3 })
	assert.EqualValues(t, 1, o.rebuilt.Load(), "nothing was edited")
}

func TestAStrangerOnAPortIsNotTakenForTheProcess(t *testing.T) {
	stranger, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer stranger.Close()
	port := int32(stranger.Addr().(*net.TCPAddr).Port)
	o := newOperator(t, idle, "readinessProbe: {tcpSocket: {port: 8081}}", "")
	o.spec.Processes[0].Ports = map[int32]int32{8081: port}
	o.start().await(readiness.Failed, fmt.Sprintf("it needs port %d for its readiness probe, and another program has that", port))
	assert.Empty(t, o.lines("Starting"))

	second := &operator{World: o.World, t: t, client: o.client, locks: o.locks, spec: o.spec}
	second.start().await(readiness.Failed, "it is already running, as process deployment/op of the test")
	require.NoError(t, stranger.Close())
	o.await(readiness.Waiting, "fails: connection refused")
}

func TestAStartFreesOnlyTheLeasesOfThisMachine(t *testing.T) {
	o := newOperator(t, idle, passing, "")
	machine, err := os.Hostname()
	require.NoError(t, err)
	holders := map[string]string{"ours": machine + "_1234", "theirs": machine + "-other_1234"}
	for name, holder := range holders {
		o.Apply(fmt.Sprintf("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s}, spec: {holderIdentity: %q}}", name, holder))
	}
	o.start().await(readiness.Ready, "")
	holders["ours"] = ""
	for name, want := range holders {
		holder, _, _ := unstructured.NestedString(o.Get("coordination.k8s.io/v1/Lease", name).Object, "spec", "holderIdentity")
		assert.Equal(t, want, holder)
	}
}

func TestAWebhookOfAnotherRowHasToBeAnsweredToo(t *testing.T) {
	o := newOperator(t, idle, passing, "").start()
	o.await(readiness.Ready, "")
	o.Apply("{apiVersion: v1, kind: Service, metadata: {name: op}, spec: {selector: {app: op}, ports: [{port: 443, targetPort: 1}]}}",
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAMESPACE},
		webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: NAMESPACE, name: op}}}]}`)
	o.await(readiness.Waiting, "its webhook on port 1 fails")

	o.stop()
	o.spec.Processes[0].Simulated = false
	o.spec.Processes[0].Routed = false
	o.Patch("Deployment", "op", `{"spec": {"replicas": 0}}`)
	o.start().await(readiness.Failed, "this cluster cannot reach a process on this machine")
}

func TestAGateThatWasLeftOpenClosesBeforeTheFirstBuildHasPassed(t *testing.T) {
	o := newOperator(t, idle, passing, "")
	testenv.Until(t, "there is a pod", func() bool { return len(o.List("Pod", "")) == 1 })
	pod := o.Await("Pod", o.List("Pod", "")[0].GetName(), testenv.HasCondition("ContainersReady", "True"))
	open := map[string]map[string][]corev1.PodCondition{"status": {"conditions": {{Type: gateOf("manager"), Status: corev1.ConditionTrue}}}}
	require.NoError(t, o.client.PatchStatus(t.Context(), cluster.Pods, o.Namespace, pod.GetName(), open))
	o.Await("Deployment", "op", testenv.HasCondition("Available", "True"))

	o.spec.Build = Command{script: "false"}
	o.start().Await("Deployment", "op", testenv.HasCondition("Available", "False"))
}

func TestAProcessThatIsNotAwaitedIsNotTakenForRebuiltWhileItCrashes(t *testing.T) {
	o := newOperator(t, `if [ -e source ]; then echo crashed; exit 1; fi; `+idle, "tty: false", "")
	o.spec.Processes[0].Unawaited = true
	o.start().awaitLine("Starting")
	require.True(t, o.NoteWrites(o.write("source", "")))
	o.Rebuild()
	o.await(readiness.Ready, "not awaited: it has ended")
	assert.Zero(t, o.rebuilt.Load())
}

func TestAProcessThatKeepsPanickingIsFailingUntilItStartsAgain(t *testing.T) {
	o := newOperator(t, `[ -e mended ] || for i in 1 2 3; do echo 'ERROR Observed a panic {"panic": "nil map"}'; done; `+idle, passing, "")
	o.spec.Deps = []string{filepath.Join(o.spec.Dir, "internl")}
	o.start().await(readiness.Failing, "Observed a panic")
	assert.Contains(t, o.awaitLine("warning: deps"), "internl")
	o.write("mended", "")
	o.Rebuild()
	o.await(readiness.Ready, "")
}
