package desired

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDiscoveryFile(t *testing.T) {
	file := built(t, `roles: [
		{name: web, replicas: 2, dependencies: [lw], STANDALONE, servicePorts: [{name: Http-Api, port: 80}, {port: 9090}]},
		{name: lw, leaderWorkerPattern: {size: 3, TEMPLATE}},
		{name: parts, components: [{name: head, serviceName: mine, TEMPLATE}, {name: tail, TEMPLATE}]},
		{name: "123", replicas: 0, STANDALONE}]`).ConfigMap()
	assert.Equal(t, "g", file.Name)
	assert.YAMLEq(t, `{group: {name: g, size: 4, roles: [web, lw, parts, "123"]}, roles: {
		web: {size: 2, instances: [
			{address: g-web-0.s-g-web, ports: {http_api: 80, port9090: 9090}}, {address: g-web-1.s-g-web, ports: {http_api: 80, port9090: 9090}}]},
		lw: {size: 1, instances: [{address: g-lw-0-0.s-g-lw}]},
		parts: {size: 1, instances: [{address: g-parts-0-head-0.mine}]},
		"123": {size: 0, instances: []}}}`, file.Data["config.yaml"])
}

func TestServiceIsHeadlessAndSelectsLeadersByDefault(t *testing.T) {
	for fields, selector := range map[string]string{
		"STANDALONE, servicePorts: [{port: 80}]":                       "",
		"components: [{name: leader, TEMPLATE}]":                       "",
		"leaderWorkerPattern: {TEMPLATE, sharedServiceSelection: All}": "",
		"leaderWorkerPattern: {TEMPLATE}":                              "PREFIX/component-name: leader",
	} {
		service := roleOf(t, fields).Service()
		assert.Equal(t, "s-g-r", service.Name)
		requireYAML(t, "{clusterIP: None, publishNotReadyAddresses: true, selector: {PREFIX/group-name: g, PREFIX/role-name: r, "+selector+"}}", service.Spec)
	}
}

func TestScalingAdapterIsMadeOnlyWhenEnabled(t *testing.T) {
	assert.Nil(t, roleOf(t, "STANDALONE").ScalingAdapter())
	assert.Nil(t, roleOf(t, "STANDALONE, scalingAdapter: {enable: false}").ScalingAdapter())
	adapter := roleOf(t, "STANDALONE, scalingAdapter: {enable: true, labels: {team: a, PREFIX/role-name: theirs}}").ScalingAdapter()
	assert.Equal(t, "g-r", adapter.Name)
	requireYAML(t, "{team: a, PREFIX/group-name: g, PREFIX/role-name: r}", adapter.Labels)
	requireYAML(t, "{name: g, role: r}", adapter.Spec.ScaleTargetRef)
}
