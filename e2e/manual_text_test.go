package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

var (
	pageLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInID  = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, link := range pageLink.FindAllStringSubmatch(checkoutFile(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(), target)); !assert.NoError(t, err, page) || link[2] == "" {
				continue
			}
			var anchors []string
			for _, title := range heading.FindAllStringSubmatch(checkoutFile(t, target), -1) {
				anchors = append(anchors, strings.ReplaceAll(notInID.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, link[2], "%s links to %s", page, target)
		}
	}
}

func TestTheREADMELinksToEveryPage(t *testing.T) {
	readme := checkoutFile(t, "README.md")
	for _, page := range pages(t)[1:] {
		assert.Contains(t, readme, "]("+page, "the README does not lead to it")
	}
}

// productSource joins all that can print a message.
func productSource(t *testing.T) string {
	var source strings.Builder
	for _, folder := range []string{"cmd", "extensions", "internal"} {
		require.NoError(t, fs.WalkDir(os.DirFS(testenv.Root()), folder, func(path string, entry fs.DirEntry, err error) error {
			isGo := strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
			if err == nil && (isGo || strings.HasSuffix(path, ".star") || entry.Name() == "Tiltfile") {
				source.WriteString(checkoutFile(t, path))
			}
			return err
		}))
	}
	return source.String()
}

const troubleshootingPage, tiltsMessages = "docs/troubleshooting.md", "## Messages from Tilt itself"

var quotedMessage = regexp.MustCompile("(?m)^\\| `([^`]+)` \\|")

func TestEveryMessageInTroubleshootingIsInTheSource(t *testing.T) {
	source := productSource(t)
	ours, _, _ := strings.Cut(checkoutFile(t, troubleshootingPage), tiltsMessages)
	quotes := quotedMessage.FindAllStringSubmatch(ours, -1)
	require.Greater(t, len(quotes), 20)
	for _, quote := range quotes {
		// It has to be in one string literal, with a formatting verb for each gap.
		pattern := `(?m)^[^/\n]*"[^\n]*` + strings.ReplaceAll(regexp.QuoteMeta(quote[1]), "…", `%[a-z]`)
		assert.True(t, regexp.MustCompile(pattern).MatchString(source), "nothing prints %q", quote[1])
	}
}

func TestEveryMessageOfTiltsInTroubleshootingIsInTilt(t *testing.T) {
	program, err := os.ReadFile(testenv.Tool(t, "tilt"))
	require.NoError(t, err)
	_, tilts, _ := strings.Cut(checkoutFile(t, troubleshootingPage), tiltsMessages)
	quotes := quotedMessage.FindAllStringSubmatch(tilts, -1)
	require.NotEmpty(t, quotes)
	for _, quote := range quotes {
		assert.GreaterOrEqual(t, bytes.Index(program, []byte(quote[1])), 0, "Tilt does not print %q", quote[1])
	}
}

func TestTheWorkflowInTheManualPassesActionlint(t *testing.T) {
	workflow := filesIn(checkoutFile(t, "docs/guides/pipelines.md"))[".github/workflows/tilt.yaml"]
	require.NotEmpty(t, workflow)
	lint := exec.Command(testenv.Tool(t, "actionlint"), "-")
	lint.Stdin = strings.NewReader(workflow)
	output, err := lint.CombinedOutput()
	assert.NoError(t, err, "%s", output)
}
