package fakegithub

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// Remote controls a fake that runs in another process.
type Remote struct{ Address, Token string }

// QueueCopies is Server.QueueCopies.
func (r Remote) QueueCopies(ctx context.Context, job Job, count int) ([]Job, error) {
	return ask[[]Job](ctx, r, http.MethodPost, "jobs", queueRequest{Job: job, Count: count})
}

// Status returns all that the fake holds.
func (r Remote) Status(ctx context.Context) (Status, error) {
	return ask[Status](ctx, r, http.MethodGet, "status", nil)
}

func ask[T any](ctx context.Context, r Remote, method, path string, in any) (out T, err error) {
	address, err := loopbackAddress(r.Address)
	if err != nil {
		return out, err
	}
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+"/control/"+path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	request.Header.Set("Authorization", "Bearer "+r.Token)
	response, err := directClient.Do(request)
	if err != nil {
		return out, fmt.Errorf("reaching the fake (is `fake-github serve` running?): %w", err)
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(response.Body)
	if response.StatusCode/100 != 2 {
		var refusal struct{ Message string }
		_ = decoder.Decode(&refusal)
		return out, fmt.Errorf("%s refused: %s", address, cmp.Or(refusal.Message, response.Status))
	}
	if err := decoder.Decode(&out); err != nil {
		return out, fmt.Errorf("%s is not a fake-github: %w", address, err)
	}
	return out, nil
}
