package reporter

import (
	"context"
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
	if words := strings.FieldsFunc(strings.ToValidUTF8(string(body), "?"), func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) }); len(words) > 0 {
		message += fmt.Sprintf(": %.*s", maxExcerpt, strings.Join(words, " "))
	}
	return corev1.NodeCondition{Status: corev1.ConditionFalse, Reason: reasonNotReady, Message: message}
}

// unreachable leaves out the URL, which may hold a secret, and the local port, which would make each message new.
func unreachable(err error) corev1.NodeCondition {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if withPorts, ok := errors.AsType[*net.OpError](err); ok {
		err = withPorts.Err
	}
	return corev1.NodeCondition{Status: corev1.ConditionFalse, Reason: reasonConnectionError, Message: fmt.Sprintf("no answer from the endpoint: %.*s", maxExcerpt, err.Error())}
}
