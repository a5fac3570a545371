package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// fetch copies at most limit bytes from url. It has no overall deadline, since
// links can be slow, but gives up on a server that falls silent.
func (in installer) fetch(ctx context.Context, url string, limit int64, to, progress io.Writer) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(in.idleTimeout, func() { cancel(fmt.Errorf("nothing arrived for %s", in.idleTimeout)) })
	defer silence.Stop()
	defer func() {
		if err != nil {
			err = fmt.Errorf("downloading %s: %w; check the network and try again", url, cmp.Or(context.Cause(ctx), err))
		}
	}()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	// Left to itself, Go would unzip an archive that is served as gzip-encoded, and its checksum would differ.
	req.Header.Set("Accept-Encoding", "identity")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err) // the outer error only repeats the URL
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", resp.Status)
	}
	tooLarge := fmt.Errorf("it is larger than %d MiB", limit>>20)
	if resp.ContentLength > limit {
		return tooLarge
	}

	meter := &meter{out: progress, total: resp.ContentLength, shown: time.Now(), onData: func() { silence.Reset(in.idleTimeout) }}
	n, err := io.Copy(io.MultiWriter(to, meter), io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return fmt.Errorf("it broke off after %d bytes: %w", n, err)
	}
	if n > limit {
		return tooLarge
	}
	meter.show()
	return nil
}

// meter reports a download's progress in whole lines, which suit a terminal and a log alike.
type meter struct {
	out         io.Writer
	done, total int64
	shown       time.Time
	onData      func()
}

func (m *meter) Write(p []byte) (int, error) {
	m.onData()
	m.done += int64(len(p))
	if time.Since(m.shown) >= 2*time.Second {
		m.show()
	}
	return len(p), nil
}

func (m *meter) show() {
	const mebibyte = 1 << 20
	m.shown = time.Now()
	if m.total <= 0 {
		fmt.Fprintf(m.out, "  %.1f MiB\n", float64(m.done)/mebibyte)
		return
	}
	fmt.Fprintf(m.out, "  %3d%% of %.1f MiB\n", m.done*100/m.total, float64(m.total)/mebibyte)
}
