package rolegroups_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

func TestAPIServerRefusesAnInvalidSpecByItsField(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	web := standalone("web", 1, one)
	with := func(field string) string { return app(standalone("web", 1, one, field)) }
	named := func(name string) string { return object("RoleBasedGroup", name, "roles: ["+web+"]") }
	sharing := func(names ...string) string {
		return object("RoleBasedGroup", "app", fmt.Sprintf("roles: [%s], roleTemplates: [{%s, name: %s}]", web, one, strings.Join(names, "}, {"+one+", name: ")))
	}
	restarting := func(fields string) string { return app(pairs("web", 1, one+", "+fields)) }
	components := "components: [{name: a, " + one + "}]"
	for _, c := range []struct{ yaml, want string }{
		{object("RoleBasedGroup", "app", ""), "spec.roles: Required"},
		{app(), "spec.roles"},
		{app(web, web), "Duplicate value"},
		{sharing("a", "a"), "Duplicate value"},
		{named("a.b"), "metadata.name must be a DNS label"},
		{named(strings.Repeat("a", 64)), "metadata.name must be a DNS label"},
		{app(standalone("Web", 1, one)), "spec.roles[0].name"},
		{app(standalone(strings.Repeat("a", 64), 1, one)), "spec.roles[0].name"},
		{sharing("a_b"), "spec.roleTemplates[0].name"},
		{app(standalone("web", -1, one)), "spec.roles[0].replicas"},
		{with("minReadySeconds: -1"), "minReadySeconds"},
		{with(rolling("maxUnavailable: -1")), "maxUnavailable"},
		{with(rolling("maxSurge: -1")), "maxSurge"},
		{with(rolling("partition: -1")), "partition"},
		{with(rolling("inPlaceUpdateStrategy: {gracePeriodSeconds: -1}")), "gracePeriodSeconds"},
		{restarting("restartPolicyConfig: {baseDelaySeconds: -1}"), "baseDelaySeconds"},
		{app(role("web", 1, "leaderWorkerPattern: {size: 0, "+one+"}")), "leaderWorkerPattern.size"},
		{app(role("web", 1, "components: [{name: a, size: -1, "+one+"}]")), "components[0].size"},
		{app(role("web", 1, "customComponentsPattern: {components: []}")), "customComponentsPattern.components"},
		{app("{name: web}"), "exactly one of standalonePattern"},
		{with("leaderWorkerPattern: {" + one + "}"), "exactly one of standalonePattern"},
		{app(role("web", 1, components, "customComponentsPattern: {"+components+"}")), "exactly one of standalonePattern"},
		{app(standalone("web", 1, "")), "exactly one of template and templateRef"},
		{restarting("templateRef: {name: a}"), "exactly one of template and templateRef"},
		{app(standalone("web", 1, "template: text")), "standalonePattern.template"},
		{with("restartPolicy: Sometimes"), "restartPolicy: Unsupported value"},
		{with("podManagementPolicy: Random"), "podManagementPolicy: Unsupported value"},
		{with("rolloutStrategy: {type: Recreate}"), "rolloutStrategy.type: Unsupported value"},
		{with(rolling("type: Magic")), "rollingUpdate.type: Unsupported value"},
		{restarting("sharedServiceSelection: Some"), "sharedServiceSelection: Unsupported value"},
		{restarting("restartPolicy: RecreateRBGOnPodRestart"), "restartPolicy: Unsupported value"},
		{restarting("restartPolicyConfig: {type: RecreateRBGOnPodRestart}"), "restartPolicyConfig.type: Unsupported value"},
		{restarting("restartPolicy: {type: None}"), "leaderWorkerPattern.restartPolicy"},
		{restarting("restartPolicyConfig: {baseDelaySeconds: 601}"), "must be at least baseDelaySeconds"},
		{restarting("restartPolicyConfig: {maxDelaySeconds: 29}"), "must be at least baseDelaySeconds"},
		{with(rolling("maxUnavailable: 0")), "cannot both be zero"},
		{with(rolling("maxUnavailable: 0%, maxSurge: 0")), "cannot both be zero"},
		{with(rolling("maxUnavailable: 0, maxSurge: 0%")), "cannot both be zero"},
		{with("replica: 2"), `unknown field "spec.roles[0].replica"`},
		{scaler("a", "web", "replicas: -1"), "spec.replicas"},
		{scaler("a", `""`), "spec.scaleTargetRef.role"},

		// One group that could not be decoded would keep the controller from listing any.
		{app(standalone("web", 1<<31, one)), "replicas"},
		{with("minReadySeconds: 2147483648"), "minReadySeconds"},
		{with(rolling("inPlaceUpdateStrategy: {gracePeriodSeconds: 2147483648}")), "gracePeriodSeconds"},
		{restarting("restartPolicyConfig: {maxDelaySeconds: 2147483648}"), "maxDelaySeconds"},
		{app(role("web", 1, "leaderWorkerPattern: {size: 2147483648, "+one+"}")), "leaderWorkerPattern.size"},
		{app(role("web", 1, "components: [{name: a, size: 2147483648, "+one+"}]")), "components[0].size"},
		{scaler("a", "web", "replicas: 2147483648"), "spec.replicas"},
		{with("servicePorts: [{port: 2147483648}]"), "servicePorts[0]"},
		{with("servicePorts: [{port: 80, nodePort: -2147483649}]"), "servicePorts[0]"},
		{with(rolling("maxUnavailable: 2147483648")), "maxUnavailable"},
		{with(rolling("maxSurge: 2147483648")), "maxSurge"},
		{with(rolling("partition: 2147483648")), "partition"},
		{with("servicePorts: [{port: 80, targetPort: 2147483648}]"), "servicePorts[0]"},

		{named(strings.Repeat("a", 63)), ""},
		{with(rolling("maxUnavailable: 0, maxSurge: 1%, partition: 2147483647")), ""},
		{with(rolling("maxSurge: 0")), ""},
		{restarting("restartPolicyConfig: {baseDelaySeconds: 0, maxDelaySeconds: 0}"), ""},
	} {
		object := r.Objects(c.yaml)[0].Unstructured
		object.SetNamespace(r.Namespace)
		if err := r.client.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict")); c.want == "" {
			assert.NoError(t, err, c.yaml)
		} else {
			assert.ErrorContains(t, err, c.want, c.yaml)
		}
	}
}

func TestInvalidSpecIsReportedAndLeavesPodsAlone(t *testing.T) {
	r := running(t, pairs("web", 2, one))
	r.awaitArmed("")
	before := r.List("Pod", "")
	for want, roles := range map[string][]string{
		"cycle, web -> db -> web":    {pairs("web", 1, two, "dependencies: [db]"), standalone("db", 1, one, "dependencies: [web]")},
		`no role "db"`:               {pairs("web", 1, two, "dependencies: [db]")},
		`no template "base"`:         {pairs("web", 1, "templateRef: {name: base}")},
		"longer than 63 characters":  {standalone(strings.Repeat("a", 60), 1, one)},
		"workerTemplatePatch":        {pairs("web", 1, one+", workerTemplatePatch: {spec: {containers: [{image: two}]}}")},
		"no containers":              {pairs("web", 1, "template: {spec: {containers: []}}")},
		"maxSurge":                   {pairs("web", 1, two, rolling("maxSurge: half"))},
		"two are named a":            {role("web", 1, "components: [{name: a, "+one+"}, {name: a, "+one+"}]")},
		"pod named app-web-0-0":      {pairs("web", 1, one), standalone("web-0", 1, one)},
		"imagePulPolicy":             {pairs("web", 1, template("image: one, imagePulPolicy: Always"))},
		"volumeMounts[0].name: Not ": {pairs("web", 1, template("image: one, volumeMounts: [{name: absent, mountPath: /a}]"))},
	} {
		r.Apply(app(roles...))
		assert.Equal(t, []string{"web 2 2 2"}, counts(r.awaitReason(rbg.ReasonInvalidSpec, want)))
		r.AwaitEvent(rbg.ReasonInvalidSpec, want)
	}
	r.rollOut(pairs("web", 2, one))
	assert.Equal(t, before, r.List("Pod", ""))
	assert.Len(t, r.names(revisionKind), 1)
}

func TestManyFaultsInATemplateAreReportedInOneOrder(t *testing.T) {
	r := started(t)
	r.Apply(app(standalone("web", 1, one, "labels: {a: a a, b: b b, c: c c, d: d d, e: e e, f: f f, g: g g, h: h h, i: i i}")))
	assert.Regexp(t, "a a.*b b.*c c.*d d.*e e.*f f.*g g.*h h.*i i", r.awaitReason(rbg.ReasonInvalidSpec).Status.Conditions[0].Message)
}
