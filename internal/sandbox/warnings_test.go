package sandbox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestStageWarningsAreBounded(t *testing.T) {
	var out strings.Builder
	warn := stageWarner(&out)
	for range 100 {
		warn("noisy", "failed")
	}
	for i := range 100 {
		warn(fmt.Sprint("other-", i), "failed")
	}
	assert.Equal(t, warningsPerStage, strings.Count(out.String(), `"noisy"`))
	assert.Equal(t, warningsInAll, strings.Count(out.String(), "\n"))
	assert.Equal(t, 2, strings.Count(out.String(), "(no more "))
}
