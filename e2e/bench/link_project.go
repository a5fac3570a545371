package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/testenv"
)

const projectRows = 50

// project gives the calls of a Tiltfile whose objects are all new to the cluster.
type project func(namespace string) []string

// titledProject is one side of a comparison.
type titledProject struct {
	title string
	calls project
}

// wholeProject times `tilt ci` on the same objects, with k8s_link and with k8s_yaml.
func (c *linkCluster) wholeProject(ctx context.Context) ([]target, error) {
	rows, err := c.timeInTurns(ctx,
		titledProject{"50 rows, k8s_link", rowForEachDeployment},
		titledProject{"50 rows, k8s_yaml", func(namespace string) []string { return plain(deployments(namespace, projectRows)) }},
		titledProject{"1 row and 49 idle", oneRowAmongIdleResources})
	if err != nil {
		return nil, err
	}
	installs, err := c.timeInTurns(ctx,
		titledProject{"An install, k8s_link", func(namespace string) []string { return oneRow(install(namespace)) }},
		titledProject{"An install, k8s_yaml", func(namespace string) []string { return plain(install(namespace)) }})
	if err != nil {
		return nil, err
	}
	return []target{
		atMost(2, "50 rows: at most %g× the time of k8s_yaml", rows[0], rows[1], "ms"),
		atMost(1.25, "An install of 50 objects: at most %g× the time of k8s_yaml", installs[0], installs[1], "ms"),
	}, nil
}

func rowForEachDeployment(namespace string) (calls []string) {
	for i, document := range deployments(namespace, projectRows) {
		calls = append(calls, fmt.Sprintf("link('app-%d', %q)", i, document))
	}
	return calls
}

// oneRowAmongIdleResources is the least that the rows could take: the same cluster work, and as many processes for Tilt to start and probe.
func oneRowAmongIdleResources(namespace string) []string {
	const idle = "local_resource('idle-%d', serve_cmd = ['sleep', '3600'], readiness_probe = probe(exec = exec_action(['true'])), allow_parallel = True)"
	calls := oneRow(deployments(namespace, projectRows))
	for i := range projectRows - 1 {
		calls = append(calls, fmt.Sprintf(idle, i))
	}
	return calls
}

func oneRow(documents []string) []string {
	return []string{fmt.Sprintf("link('all', %q)", strings.Join(documents, "\n---\n"))}
}

func plain(documents []string) []string {
	return []string{fmt.Sprintf("k8s_yaml(blob(%q))", strings.Join(documents, "\n---\n"))}
}

// timeInTurns has the projects take turns to go first, and returns the median of each in milliseconds.
func (c *linkCluster) timeInTurns(ctx context.Context, projects ...titledProject) (medians []float64, _ error) {
	took := make([][]time.Duration, len(projects))
	for round := range 2 * c.settings.rounds {
		for turn := range projects {
			i := (round + turn) % len(projects)
			sample, err := c.timeCI(ctx, projects[i].title, projects[i].calls)
			if err != nil {
				return nil, fmt.Errorf("timing %s: %w", projects[i].title, err)
			}
			took[i] = append(took[i], sample)
		}
	}
	for i, project := range projects {
		medians = append(medians, summarise(project.title, took[i]))
	}
	return medians, nil
}

func (c *linkCluster) timeCI(ctx context.Context, title string, calls project) (time.Duration, error) {
	namespace, err := c.newNamespace(ctx)
	if err != nil {
		return 0, err
	}
	t := &tiltRun{}
	defer t.cleanups.run()
	if err := t.start(ctx, c, "ci", namespace, calls(namespace)); err != nil {
		return 0, err
	}
	<-t.life.Done()
	took := time.Since(t.began)
	ended := t.cmd.ProcessState
	if !ended.Success() {
		return 0, context.Cause(t.life)
	}
	fmt.Printf("%-22s %5.2f s, with %5.2f s of CPU in Tilt and its children\n", title+":", took.Seconds(), (ended.UserTime() + ended.SystemTime()).Seconds())
	return took, c.removeWorkloads(ctx, namespace)
}

// removeWorkloads gives the next run the same cluster. Deleting the namespace would keep the control plane busy during that run.
func (c *linkCluster) removeWorkloads(ctx context.Context, namespace string) error {
	now, all := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{}
	return errors.Join(
		c.client.AppsV1().Deployments(namespace).DeleteCollection(ctx, now, all),
		c.client.AppsV1().ReplicaSets(namespace).DeleteCollection(ctx, now, all),
		c.client.CoreV1().Pods(namespace).DeleteCollection(ctx, now, all),
		pause(ctx, time.Second),
	)
}

func deployments(namespace string, count int) (documents []string) {
	const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: app-%[1]d, namespace: %[2]s}, spec: {selector: {matchLabels: {app: app-%[1]d}},
  template: {metadata: {labels: {app: app-%[1]d}}, spec: {containers: [{name: main, image: app}]}}}}`
	for i := range count {
		documents = append(documents, fmt.Sprintf(deployment, i, namespace))
	}
	return documents
}

// install stands in for that of an operator, with about the kinds of cert-manager's: 6 CRDs, 3 Deployments, 3 Services, and 38 accounts, roles and bindings.
func install(namespace string) []string {
	const (
		service = `{apiVersion: v1, kind: Service, metadata: {name: app-%[1]d, namespace: %[2]s}, spec: {selector: {app: app-%[1]d}, ports: [{port: 80}]}}`
		account = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: app-%[1]d, namespace: %[2]s}}`
		role    = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[2]s-%[1]d}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`
		binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[2]s-%[1]d},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[2]s-%[1]d}, subjects: [{kind: ServiceAccount, name: app-0, namespace: %[2]s}]}`
	)
	documents := deployments(namespace, 3)
	for i := range 6 {
		documents = append(documents, inGroup(namespace+".test", testenv.CRD(fmt.Sprint("Thing", i))))
	}
	for _, kind := range []struct {
		format string
		count  int
	}{{service, 3}, {account, 4}, {role, 17}, {binding, 17}} {
		for i := range kind.count {
			documents = append(documents, fmt.Sprintf(kind.format, i, namespace))
		}
	}
	return documents
}
