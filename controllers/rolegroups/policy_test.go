package rolegroups_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/testenv"
)

const policyKind = "workloads.x-k8s.io/v1alpha2/CoordinatedPolicy"

// policy has one rule, for the group app.
func policy(roles, strategy string) string {
	return object("CoordinatedPolicy", "app", fmt.Sprintf("policies: [{name: together, roles: [%s], strategy: {%s}}]", roles, strategy))
}

func (r *rig) awaitPolicy(name, reason string, parts ...string) {
	r.T.Helper()
	r.until(fmt.Sprint("the policy says ", reason, parts), func() bool {
		found := get[rbg.CoordinatedPolicy](r, name)
		return observes(found.Generation, found.Status, reason, parts...)
	})
}

// steps lists, from the history of a group of two roles, how many instances of each were counted whenever that changed.
func (r *rig) steps(counts func(role int, record rbg.Instance) bool) string {
	var steps []string
	for _, v := range r.groups.all() {
		var counted [2]int
		for i, role := range v.object.Status.RoleStatuses {
			for _, record := range role.Instances {
				if counts(i, record) {
					counted[i]++
				}
			}
		}
		steps = append(steps, fmt.Sprintf("(%d,%d)", counted[0], counted[1]))
	}
	return strings.Join(slices.Compact(steps)[1:], " ")
}

func TestRolesGrowInBatchesThoughTheControllerRestarts(t *testing.T) {
	r := started(t)
	r.Apply(policy("prefill, decode", "scaling: {maxSkew: 20%}"))
	r.awaitPolicy("app", rbg.ReasonGroupNotFound)
	r.Apply(app(standalone("prefill", 12, one), pairs("decode", 5, one)))
	r.Await("Pod", "app-prefill-0")
	r.controller.Start()
	r.awaitSettled("app")
	r.awaitPolicy("app", rbg.ReasonApplied)
	assert.Equal(t, "(3,1) (5,2) (8,3) (10,4) (12,5)", r.steps(func(int, rbg.Instance) bool { return true }))
}

func TestABrokenRoleStopsTheOthersUntilThePolicyGoes(t *testing.T) {
	r := running(t, standalone("prefill", 4, one), standalone("decode", 4, one))
	r.Apply(policy("prefill, encode", "rollingUpdate: {maxSkew: 101%}"))
	r.awaitPolicy("app", rbg.ReasonInvalidSpec, `no role "encode"`, "101%")
	broken := template("image: two", `crdlink.dev/simulate-image-pull-failure: "true"`)
	r.Apply(app(standalone("prefill", 4, two), standalone("decode", 4, broken, rolling("type: RecreatePod"))))
	r.awaitReason(rbg.ReasonUpdating, "role prefill has 0/4 updated, and is held while CoordinatedPolicy app is invalid")

	r.Apply(policy("prefill, decode", "rollingUpdate: {maxSkew: 1}"))
	r.awaitReason(rbg.ReasonUpdating, "role prefill has 1/4 updated, and waits for decode under rule together")
	r.Delete(policyKind, "app")
	r.awaitGroup("app", "has updated prefill", func(group *rbg.RoleBasedGroup) bool { return counts(group)[0] == "prefill 4 4 4" })
}

func TestTheCoordinationSample(t *testing.T) {
	// Waiting 10 s after each of nine steps would add nothing.
	yaml := strings.ReplaceAll(read(t, testenv.Shared(t, "rolegroups/coordinated-rolling-update.yaml")), "minReadySeconds: 10", "minReadySeconds: 1")
	r := started(t)
	r.applyStrictly(yaml)
	r.awaitPolicy("pd-rollout-policy", rbg.ReasonGroupNotFound)
	yaml = strings.Replace(yaml, "pd-rollout-policy", "pd-inference", 1)
	r.applyStrictly(yaml)
	r.awaitPolicy("pd-inference", rbg.ReasonApplied)
	before := r.awaitSettled("pd-inference").Status.RoleStatuses

	r.applyStrictly(strings.ReplaceAll(yaml, "nginx:1.14.1", "nginx:1.15.0"))
	r.Await(groupKind, "pd-inference", func(group *unstructured.Unstructured) bool { return group.GetGeneration() > 1 })
	r.awaitGroup("pd-inference", "is halfway", func(group *rbg.RoleBasedGroup) bool {
		return group.Status.ObservedGeneration > 1 && group.Status.RoleStatuses[0].UpdatedReplicas >= 4
	})
	r.awaitSettled("pd-inference")
	steps := r.steps(func(role int, record rbg.Instance) bool { return record.Revision != before[role].Instances[0].Revision })
	// The two roles' first instances turn available for the rollout in either order.
	assert.Regexp(t, `^(\(1,0\) |\(0,1\) )?\(1,1\) \(2,1\) \(3,1\) \(3,2\) \(4,2\) \(5,2\) \(5,3\) \(6,3\) \(7,3\)$`, steps)
}
