//go:build long

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/fakegithub/simulator"
	"github.com/crdlink/crdlink/internal/testenv"
)

const firstRelease = "1b89956"

// Beside a plain group, these ask for what the first release ignored, or did in another way.
const releasedObjects = `
apiVersion: workloads.x-k8s.io/v1alpha2
kind: RoleBasedGroup
metadata: {name: plain}
spec:
  roles:
    - {name: a, replicas: 2, leaderWorkerPattern: {size: 2, template: {spec: {containers: [{name: main, image: app}]}}}}
---
apiVersion: workloads.x-k8s.io/v1alpha2
kind: RoleBasedGroup
metadata:
  name: asking
  annotations: {rbg.workloads.x-k8s.io/group-exclusive-topology: kubernetes.io/hostname}
spec:
  roles:
    - name: a
      components:
        - name: c
          annotations: {rolebasedgroup.workloads.x-k8s.io/port-allocator: '{"allocations": [{"name": "p", "env": "P"}]}'}
          template: {spec: {containers: [{name: main, image: app}]}}
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata: {name: pool}
spec: {template: {spec: {repository: acme/app, securityContext: {seLinuxOptions: {}}}}}
`

// buildFirstRelease returns its checkout, whose program is bin/crdlink-controllers.
func buildFirstRelease(t *testing.T) string {
	if exec.Command("git", "-C", testenv.Root(), "cat-file", "-e", firstRelease).Run() != nil {
		t.Skip("needs the repository's history")
	}
	checkout := t.TempDir()
	build := exec.Command("sh", "-ec", `git -C "$0" archive "$1" | tar -x && go build -buildvcs=false -o bin/ ./cmd/crdlink-controllers`, testenv.Root(), firstRelease)
	build.Dir = checkout
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))
	return checkout
}

func TestUpgradeFromTheFirstReleaseRestartsNoPod(t *testing.T) {
	released := buildFirstRelease(t)
	p := newProjectAlone(t, "one-row")
	hub, err := fakegithub.Start(fakegithub.Options{Token: "fake"})
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	t.Cleanup(testenv.Background(t, func(ctx context.Context) error { return simulator.Run(ctx, hub, p.Cluster.Config) }))
	run := func(checkout, program string) *testenv.Process {
		p.start("kubectl", "apply", "--server-side", "-k", filepath.Join(checkout, "config", "crd")).Succeeds()
		cmd := exec.Command(program, "--controllers=rolegroups,runners", "--kubeconfig="+p.Kubeconfig, "--github-enterprise-url="+hub.WebURL(), "--sync-period=1s")
		cmd.Env = append(os.Environ(), "GITHUB_TOKEN=fake")
		return testenv.Start(t, cmd)
	}
	const poolKind = "actions.summerwind.dev/v1alpha1/RunnerDeployment"
	ready := testenv.HasCondition("Ready", "True")
	pods := func() map[string]types.UID {
		p.Await(groupKind, "plain", ready)
		p.Await(groupKind, "asking", ready)
		p.Await(poolKind, "pool", ready)
		uids := map[string]types.UID{}
		for _, pod := range p.List("Pod", "") {
			assert.Nil(t, pod.GetDeletionTimestamp())
			uids[pod.GetName()] = pod.GetUID()
		}
		return uids
	}
	old := run(released, filepath.Join(released, "bin", "crdlink-controllers"))
	p.Apply(releasedObjects)
	before := pods()
	assert.Len(t, before, 6)
	old.Stop()

	// Each of these edits needs a pass of the new controller to be observed.
	run(testenv.Root(), testenv.Binary(t, "crdlink-controllers"))
	p.Apply(strings.NewReplacer("{name: a, replicas", "{name: a, minReadySeconds: 1, replicas", "spec: {template: {spec: {repo", "spec: {effectiveTime: '2026-01-01T00:00:00Z', template: {spec: {repo").Replace(releasedObjects))
	observed := func(object *unstructured.Unstructured) bool {
		return strings.Contains(fmt.Sprint(object.Object["status"]), "observedGeneration:2")
	}
	p.Await(poolKind, "pool", observed)
	p.Await(groupKind, "plain", observed, testenv.HasCondition("RollingUpdateInProgress", "False"))
	p.Await(groupKind, "asking", func(group *unstructured.Unstructured) bool {
		return strings.Contains(fmt.Sprint(group.Object["status"]), "its pods are from a release that ignored")
	}, testenv.HasCondition("RollingUpdateInProgress", "False"))
	assert.Equal(t, before, pods())
}
