package kubelet

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/controllers/stages/internal/usage"
)

const (
	waiting = `"state": {"waiting": {"reason": "Pulling"}}`
	running = `"state": {"running": {}}, "image": "app"`
	ready   = running + `, "ready": true`
	crashed = `"state": {"terminated": {"exitCode": 2}}, "image": "app"`
	backOff = `"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "restartCount": 1`
)

var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// live takes a pod through container states, one a second, and returns its server and the container's IDs.
func live(t *testing.T, states ...string) (server Server, ids []string) {
	server.History = &History{}
	server.Meter = usage.NewMeter(nil)
	pod := &objects.Object{Object: map[string]any{"metadata": map[string]any{"uid": "u"}}}
	for i, state := range states {
		next, err := objects.Decode(fmt.Appendf(nil, `{"metadata": {"uid": "u", "resourceVersion": "%d"}, "status": {"containerStatuses": [{"name": "c", %s}]}}`, i+1, state))
		require.NoError(t, err)
		FillContainerIDs(pod, next.Object)
		pod = next
		ids = append(ids, objects.String(objects.List(pod.Object, "status", "containerStatuses")[0], "containerID"))
		server.History.Record(pod, epoch.Add(time.Duration(i)*time.Second))
	}
	server.Pod = func(context.Context, string, string) (*objects.Object, error) { return pod, nil }
	return server, ids
}

func TestContainerIDChangesWithEachRestart(t *testing.T) {
	_, ids := live(t, waiting, running, ready, crashed, backOff, running, running+`, "restartCount": 5`,
		`"state": {"running": {}}, "image": "other", "restartCount": 5`, running+`, "containerID": "own://1"`)
	numbers := map[string]int{"": 0}
	var got []int
	for _, id := range ids {
		if _, seen := numbers[id]; !seen {
			numbers[id] = len(numbers)
		}
		got = append(got, numbers[id])
	}
	assert.Equal(t, []int{0, 1, 1, 1, 1, 2, 3, 4, 5}, got)
	assert.Equal(t, "own://1", ids[8])
}

func TestLogQueries(t *testing.T) {
	const started, up, exit = "is running app and is not ready\n", "is running app and is ready\n", "exited with code 2\n"
	first := []string{waiting, running, ready, ready}
	for _, test := range []struct {
		states      []string
		query, want string
	}{
		{first, "", "is waiting (Pulling)\n" + started + up},
		{first, "tailLines=1&timestamps=true", "2020-01-01T00:00:02.000000000Z " + up},
		{first, "tailLines=0", ""},
		{first, "sinceTime=2020-01-01T00:00:01Z", started + up},
		{first, "sinceSeconds=60", ""},
		{first, "limitBytes=4&follow=true", "[sim"},
		{first, "tailLines=-1", "tailLines must be a whole number that is not negative\n"},
		{first, "previous=true", "previous terminated container \"c\" in pod \"p\" not found\n"},
		{[]string{ready, crashed}, "follow=true", up + exit},
		{[]string{ready, crashed, running}, "", started},
		{[]string{ready, crashed, running}, "previous=true&follow=true", up + exit},
		{[]string{crashed, backOff}, "previous=true", exit + "is waiting (CrashLoopBackOff)\n"},
	} {
		server, _ := live(t, test.states...)
		response := httptest.NewRecorder()
		server.Routes().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/containerLogs/ns/p/c?"+test.query, nil))
		assert.Equal(t, test.want, strings.ReplaceAll(response.Body.String(), "[simulated] pod ns/p: container c ", ""), test.query)
	}
}

func TestHistoryIsBounded(t *testing.T) {
	var states []string
	for range maxLines {
		states = append(states, running, ready)
	}
	server, _ := live(t, states...)
	lines := server.History.view("u", "c").lines
	require.Len(t, lines, maxLines)
	assert.Equal(t, maxLines, lines[0].number)
}

func selfSigned(t *testing.T) (tls.Certificate, *x509.CertPool) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(leaf)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, pool
}

func TestOnlyTheAPIServerIsLetIn(t *testing.T) {
	serving, servingCA := selfSigned(t)
	apiServer, clientCA := selfSigned(t)
	stranger, _ := selfSigned(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ended := make(chan error, 1)
	go func() { ended <- Serve(t.Context(), Server{}.Routes(), listener, serving, clientCA) }()
	t.Cleanup(func() { assert.NoError(t, <-ended) })

	admitted := func(scheme string, certificates ...tls.Certificate) bool {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: servingCA, Certificates: certificates}}}
		response, err := client.Get(scheme + "://" + listener.Addr().String() + "/healthz")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
	assert.True(t, admitted("https", apiServer))
	assert.False(t, admitted("https", stranger))
	assert.False(t, admitted("https"))
	assert.False(t, admitted("http"))
}
