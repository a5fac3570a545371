package autoscale

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// The first release wrote this autoscaler. Do not regenerate it: a new format needs a new file.
func TestTheFirstReleasesRecordOfJobsOpens(t *testing.T) {
	text, err := os.ReadFile("testdata/autoscaler-format-1.yaml")
	require.NoError(t, err)
	hra := &autoscaler{}
	require.NoError(t, yaml.UnmarshalStrict(text, hra))

	record := readRecord(hra)
	assert.Equal(t, []openJob{{ID: 2, Since: minutes(0).Unix()}, {ID: 3, Since: minutes(1).Unix()}, {ID: 4}}, record.Open)
	assert.Equal(t, []int64{1}, record.Closed)

	// A repeat for the closed job reserves nothing, and the job that waited takes the room of the one that ends.
	deliver(t, hra, minutes(5), queued(1), completed(2))
	assert.Equal(t, map[string]string{"mine": "12:30", "job-3": "12:31", "job-4": "12:35"}, expiries(hra))
}
