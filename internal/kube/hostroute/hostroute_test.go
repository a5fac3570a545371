package hostroute

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestARecordOfFormatOneOpens(t *testing.T) {
	record := &corev1.ConfigMap{Data: map[string]string{
		"format": "1", "route": `{"workload":"Deployment ns/op","podLabels":{"app":"op"},"names":{"hook":9443},"moved":{"9443":19443},"unserved":[8443]}`,
	}}
	route, known := Read(record)
	assert.True(t, known)
	assert.Equal(t, Route{"Deployment ns/op", map[string]string{"app": "op"}, map[string]int32{"hook": 9443}, nil, map[int32]int32{9443: 19443}, []int32{8443}}, route)

	record.Data["format"] = "2"
	_, known = Read(record)
	assert.False(t, known)
}
