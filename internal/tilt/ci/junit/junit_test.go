package junit

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestControlsAreWrittenAsText(t *testing.T) {
	const text = "\x1b[31m\u009b\u202e"
	for verdict, times := range map[Verdict]int{Passed: 2, Failed: 3, Skipped: 3} {
		var file strings.Builder
		require.NoError(t, Write(&file, "suite", 0, []Case{{Name: text, Verdict: verdict, Cause: text}}))
		assert.Equal(t, times, strings.Count(file.String(), `\x1b[31m\u009b\u202e`), file.String())
	}
}
