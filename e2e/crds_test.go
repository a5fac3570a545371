package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/crdlink/crdlink/internal/testenv"
)

// API servers differ in what they estimate a CEL rule to cost, and in the functions that it may call.
func TestEveryCRDInstallsAndItsRulesRun(t *testing.T) {
	p := newProjectAlone(t, "one-row")
	p.start("kubectl", "apply", "--server-side", "-k", filepath.Join(testenv.Root(), "config", "crd")).Succeeds()
	p.start("kubectl", "wait", "--for=condition=Established", "crd", "--all").Succeeds()
	const (
		workloads = "{apiVersion: workloads.x-k8s.io/v1alpha2, metadata: {name: a}, "
		actions   = "{apiVersion: actions.summerwind.dev/v1alpha1, metadata: {name: a}, "
	)
	roles := func(port string) string {
		return "roles: [{name: a, servicePorts: [{port: " + port + "}], rolloutStrategy: {rollingUpdate: {maxSurge: 1}}, standalonePattern: {template: {}}}]"
	}
	for object, refusal := range map[string]string{
		workloads + "kind: RoleBasedGroup, spec: {" + roles("0") + "}}":                                                      "",
		workloads + "kind: RoleBasedGroup, spec: {" + roles("65536") + "}}":                                                  "from 0 to 65535",
		workloads + "kind: RoleBasedGroup, spec: {" + strings.Replace(roles("0"), "maxSurge: 1", "maxSurge: -1", 1) + "}}":   "rollingUpdate.maxSurge",
		workloads + "kind: RoleBasedGroupSet, spec: {groupTemplate: {spec: {" + roles("80") + "}}}}":                         "",
		workloads + "kind: CoordinatedPolicy, spec: {policies: [{name: a, roles: [a], strategy: {scaling: {maxSkew: 1}}}]}}": "",
		actions + "kind: RunnerSet, spec: {repository: a/b, organization: null, volumeSizeLimit: 1Gi, template: {}}}":        "",
		actions + "kind: RunnerDeployment, spec: {template: {spec: {repository: a/b, containerMode: kubernetes}}}}":          "containerMode needs it",
		actions + "kind: HorizontalRunnerAutoscaler, spec: {scaleTargetRef: {name: a}, minReplicas: 2, maxReplicas: 1}}":     "must not exceed",
	} {
		p.write("object.yaml", "---", object)
		create := p.start("kubectl", "create", "--dry-run=server", "-f", "object.yaml")
		if refusal == "" {
			create.Succeeds()
		} else {
			assert.Contains(t, create.Fails().Output(), refusal)
		}
	}
}
