package kubelet

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/controllers/stages/internal/rules"
)

func serverWithFile(t *testing.T, text string) (Server, string) {
	path := filepath.Join(t.TempDir(), "log")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	server, _ := live(t, ready)
	server.Meter.SetRules(rules.Set{{Kind: rules.Logs, Entries: []rules.Entry{{Log: rules.File{Path: path}, PreviousLog: rules.File{Path: path + ".old"}}}}})
	return server, path
}

func TestLogFileQueries(t *testing.T) {
	server, path := serverWithFile(t, "\ufeff2020-01-01T00:00:00Z stdout F one\r\n\n2020-01-01T00:00:01Z stderr F two\n"+
		"2020-01-01T00:00:02Z stdout P th\n2020-01-01T00:00:02Z stdout F ree ")
	require.NoError(t, os.WriteFile(path+".old", []byte("plain text\n"), 0o600))
	for query, want := range map[string]string{
		"":                               "one\ntwo\nthree \n",
		"tailLines=1&timestamps=true":    "2020-01-01T00:00:02.000000000Z three \n",
		"tailLines=0":                    "",
		"sinceTime=2020-01-01T00:00:01Z": "two\nthree \n",
		"sinceSeconds=5":                 "",
		"stream=Stderr":                  "two\n",
		"limitBytes=5&follow=true":       "one\nt",
		"previous=true":                  "reading the file of a Logs rule: " + path + ".old:1: not a CRI log line; write it as \"2030-01-01T00:00:00Z stdout F text\"\n",
	} {
		response := httptest.NewRecorder()
		server.Routes().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/containerLogs/ns/p/c?"+query, nil))
		assert.Equal(t, want, response.Body.String(), query)
	}
}

func TestLogFileIsFollowedUntilThePodGoes(t *testing.T) {
	server, path := serverWithFile(t, "2020-01-01T00:00:00Z stdout F one\n2020-01-01T00:00:01Z std")
	endpoint := httptest.NewServer(server.Routes())
	defer endpoint.Close()
	response, err := http.Get(endpoint.URL + "/containerLogs/ns/p/c?follow=true")
	require.NoError(t, err)
	defer response.Body.Close()
	body := bufio.NewReader(response.Body)
	first, err := body.ReadString('\n')
	require.NoError(t, err)

	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.WriteString("out F two\n")
	require.NoError(t, err)
	second, err := body.ReadString('\n')
	require.NoError(t, err)

	server.History.Forget("u")
	rest, err := io.ReadAll(body)
	require.NoError(t, err)
	assert.Equal(t, "one\ntwo\n", first+second+string(rest))
}
