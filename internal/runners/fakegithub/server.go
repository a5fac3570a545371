// Package fakegithub is a stateful stand-in for the part of GitHub that self-hosted runners use. It listens on loopback only.
//
//	hub, err := fake.Start(fake.Options{Token: "test", Clock: clock})
//	defer hub.Close()
//	client, err := github.NewPool(hub.APIURL(), clock).Client(github.Credentials{Token: "test"})
//
// Every scope exists, and starts empty. A test plays the runners and their jobs itself, or leaves that to package simulator.
//
//	Runners        Register, SetOnline, Runners
//	Jobs           Queue, StartJob, Occupy, FinishJob, Dispatch, Jobs, LostJobs
//	Cost           Usage, ResetUsage, SetLimits
//	Trouble        Fail, ClearFailures, FreezeListing, StartJobOnDelete, Intercept
//	Credentials    Accept, Revoke
//	Webhooks       SetWebhook, Deliver, SetGroup
package fakegithub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"

	"k8s.io/utils/clock"
)

// tick is how often the clock is read for jobs that are due. A timer would miss the steps of a test's clock.
const tick = 50 * time.Millisecond

// Options describe a Server. Only Token is required.
type Options struct {
	// Token is accepted by the API, and is the only key to the control endpoints.
	Token string
	// Address is a loopback HOST:PORT. The default is a free port.
	Address string
	// Clock expires tokens, resets limits and ends jobs. The default is the real one.
	Clock clock.PassiveClock
	// Limits are off by default, as on Enterprise Server.
	Limits Limits
	// StateFile keeps runners, jobs, groups and issued tokens across restarts.
	StateFile string
	// WebhookURL and WebhookSecret are as in SetWebhook.
	WebhookURL, WebhookSecret string
	// Log gets one line for each event. It must not call the Server.
	Log func(line string)
}

// Server is safe for concurrent use.
type Server struct {
	options Options
	address string
	http    *http.Server
	stop    context.CancelFunc
	tasks   sync.WaitGroup
	changes chan struct{}
	webhook webhook

	mu    sync.Mutex
	state state
	// dirty is set by a change to state, for unlock to save and announce.
	dirty    bool
	accounts accounts
	meter    meter
	faults   faults
}

// Start serves until Close.
func Start(options Options) (*Server, error) {
	if options.Token == "" {
		return nil, errors.New("a token is required")
	}
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	address, err := loopbackAddress(cmp.Or(options.Address, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	// The port comes first, so that a second fake with the same flags leaves the state file alone.
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; stop what uses the address, or choose another", err)
	}
	s := &Server{options: options, address: listener.Addr().String(), changes: make(chan struct{}, 1)}
	s.webhook.pending = make(chan delivery, maxPendingDeliveries)
	s.accounts = accounts{tokens: map[string]bool{digest(options.Token): true}, installations: map[int64]app{}}
	s.SetLimits(options.Limits)
	err = s.SetWebhook(options.WebhookURL, options.WebhookSecret)
	if err == nil {
		s.state, err = openState(options.StateFile)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { notFound.write(w) })
	s.routeAPI(mux)
	s.routeControl(mux)
	s.http = &http.Server{Handler: refuseBrowsers(mux), ReadHeaderTimeout: 10 * time.Second}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.tasks.Go(func() { _ = s.http.Serve(listener) })
	s.tasks.Go(func() { s.deliverPending(ctx) })
	s.tasks.Go(func() { s.endDueJobs(ctx) })
	return s, nil
}

// Close stops the server. It may be called more than once.
func (s *Server) Close() {
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	s.tasks.Wait()
}

// Address returns HOST:PORT.
func (s *Server) Address() string { return s.address }

// WebURL returns what a controller takes as GITHUB_ENTERPRISE_URL, and a runner as GITHUB_URL.
func (s *Server) WebURL() string { return "http://" + s.address + "/" }

// APIURL returns the base of the API.
func (s *Server) APIURL() string { return s.WebURL() + "api/v3/" }

// Changes has a value after runners or jobs have changed. It serves one reader.
func (s *Server) Changes() <-chan struct{} { return s.changes }

// Logf writes a line to Options.Log.
func (s *Server) Logf(format string, args ...any) {
	if s.options.Log == nil {
		return
	}
	s.options.Log(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, fmt.Sprintf(format, args...)))
}

// unlock saves before anyone can see a change, so that a kill loses nothing that was answered.
func (s *Server) unlock() {
	defer s.mu.Unlock()
	if !s.dirty {
		return
	}
	s.dirty = false
	if err := s.state.save(s.options.StateFile); err != nil {
		s.Logf("warning: %v", err)
	}
	select {
	case s.changes <- struct{}{}:
	default:
	}
}

// record notes a change to the state.
func (s *Server) record(format string, args ...any) {
	s.dirty = true
	s.Logf(format, args...)
}

func (s *Server) now() time.Time { return s.options.Clock.Now() }
