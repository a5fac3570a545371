package fakegithub

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/crdlink/crdlink/internal/runners/github"
)

const runnersPath = "api/v3/repos/acme/app/actions/runners"

var (
	repository   = github.Scope{Repository: "acme/app"}
	organization = github.Scope{Organization: "acme"}
	epoch        = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
)

type rig struct {
	*Server
	t     *testing.T
	clock *clocktesting.FakeClock
	lines sync.Map
}

func start(t *testing.T, options Options) *rig {
	r := &rig{t: t, clock: clocktesting.NewFakeClock(epoch)}
	options.Token = "test"
	options.Clock = r.clock
	options.Log = func(line string) { r.lines.Store(line, true) }
	var err error
	r.Server, err = Start(options)
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) logged(line string) bool {
	_, found := r.lines.Load(line)
	return found
}

type response struct {
	status int
	header http.Header
	body   string
}

// request sends the token, unless header, in pairs, replaces it.
func (r *rig) request(method, path, body string, header ...string) response {
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.WebURL()+path, strings.NewReader(body))
	require.NoError(r.t, err)
	request.Header.Set("Authorization", "token test")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host = request.Header.Get("Host")
	answer, err := directClient.Do(request)
	require.NoError(r.t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	require.NoError(r.t, err)
	return response{answer.StatusCode, answer.Header, string(text)}
}

func (r *rig) registrationToken() string {
	return r.tokenIn(r.request("POST", runnersPath+"/registration-token", ""))
}

func (r *rig) tokenIn(answer response) string {
	var issued struct{ Token string }
	require.NoError(r.t, json.Unmarshal([]byte(answer.body), &issued))
	return issued.Token
}

func (r *rig) add(runner Runner) Runner {
	runner, err := r.Register(runner)
	require.NoError(r.t, err)
	return runner
}

func (r *rig) enqueue(duration time.Duration, labels ...string) Job {
	job, err := r.Queue(Job{Repository: "acme/app", Labels: labels, Duration: duration})
	require.NoError(r.t, err)
	return job
}
