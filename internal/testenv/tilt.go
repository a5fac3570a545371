package testenv

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
)

// TiltEnv returns the variables that keep a Tilt within home and the loopback interface.
// Left alone, it would ask its makers' server for news, and prune the user's Docker images.
func TiltEnv(t testing.TB, home string) []string {
	refuser := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(refuser.Close)
	return []string{
		"HOME=" + home,
		"XDG_RUNTIME_DIR=" + filepath.Join(home, "run"),
		"TILT_DEV_DIR=" + filepath.Join(home, "tilt"),
		"TILT_DISABLE_ANALYTICS=1",
		"DOCKER_HOST=unix://" + filepath.Join(home, "no-docker"),
		"HTTP_PROXY=" + refuser.URL,
		"HTTPS_PROXY=" + refuser.URL,
		"NO_PROXY=127.0.0.1,localhost",
	}
}
