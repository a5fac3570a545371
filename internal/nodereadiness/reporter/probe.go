package reporter

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

const (
	probeTimeout = 10 * time.Second
	maxBody      = 64 << 10
	// maxExcerpt is in characters.
	maxExcerpt = 200

	reasonOK              = "EndpointOK"
	reasonNotReady        = "EndpointNotReady"
	reasonConnectionError = "EndpointConnectionError"
)

// probeClient uses no proxy and follows no redirect: only the endpoint's own 2xx may open a gate.
var probeClient = &http.Client{
	Timeout:       probeTimeout,
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func probe(ctx context.Context, endpoint string) corev1.NodeCondition {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint, nil)
	if err != nil {
		return unreachable(err)
	}
	response, err := probeClient.Do(request)
	if err != nil {
		return unreachable(err)
	}
	defer response.Body.Close()
	message := fmt.Sprint("the endpoint answered ", response.StatusCode)
	if response.StatusCode/100 == 2 {
		return corev1.NodeCondition{Status: corev1.ConditionTrue, Reason: reasonOK, Message: message}
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxBody)) // whatever arrived will do
	if text := excerpt(string(body)); text != "" {
		message += ": " + text
	}
	return corev1.NodeCondition{Status: corev1.ConditionFalse, Reason: reasonNotReady, Message: message}
}

// excerpt is the start of text, as one line of valid UTF-8.
func excerpt(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) })
	return fmt.Sprintf("%.*s", maxExcerpt, strings.Join(words, " "))
}

func unreachable(err error) corev1.NodeCondition {
	return corev1.NodeCondition{Status: corev1.ConditionFalse, Reason: reasonConnectionError, Message: "no answer from the endpoint: " + excerpt(cause(err))}
}

// cause leaves out the URL, which may hold a secret, and local ports and the time of day, which would make each check a write.
func cause(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup.Name + " could not be resolved"
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return "timed out"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "its certificate has expired or is not yet valid"
	}
	if withPorts, ok := errors.AsType[*net.OpError](err); ok {
		return cause(withPorts.Err)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err.Error()
	}
	return err.Error()
}
