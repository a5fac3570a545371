package fakegithub

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// loopbackAddress resolves no name but localhost, and that one by itself.
func loopbackAddress(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil || !isLoopback(host) {
		return "", fmt.Errorf("%q is not a loopback address with a port; use one such as 127.0.0.1:8080", address)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port), nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Serves reports whether a runner whose GITHUB_URL is webURL would reach this server.
func (s *Server) Serves(webURL string) bool {
	u, err := url.Parse(webURL)
	if err != nil || u.Scheme != "http" || strings.Trim(u.Path, "/") != "" {
		return false
	}
	address, err := loopbackAddress(u.Host)
	return err == nil && address == s.address
}

// refuseBrowsers keeps web pages out even if they guess the token, or point a name of their own at loopback.
func refuseBrowsers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Origin") != "" || !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
			refuse(http.StatusForbidden, "This fake answers programs on its own machine only").write(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// directClient uses no proxy and follows no redirect, so that a request stays on loopback.
var directClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       requestTimeout,
}
