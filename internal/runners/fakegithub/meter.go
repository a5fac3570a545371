package fakegithub

import (
	"maps"
	"math"
	"net/http"
	"strconv"
	"time"
)

// Limits apply to each credential. A field of 0 is no limit.
type Limits struct {
	// PerHour is the primary limit. A 304 does not count.
	PerHour int
	// PointsPerMinute is the secondary limit: a read is 1 point and a write 5.
	PointsPerMinute int
	// Concurrent is the secondary limit on requests in flight.
	Concurrent int
}

// UserLimits are those of a user of github.com.
func UserLimits() Limits { return Limits{PerHour: 5000, PointsPerMinute: 900, Concurrent: 100} }

// Usage counts API requests, over all credentials.
type Usage struct {
	// Requests counts every request, refused ones too.
	Requests map[Route]int `json:"requests"`
	// Quota counts those that the primary limit charges for, even while it is off.
	Quota int `json:"quota"`
	// NotModified counts the answers 304, and Limited those that a rate limit refused.
	NotModified int `json:"notModified"`
	Limited     int `json:"limited"`
}

// Total is the sum of Requests.
func (u Usage) Total() int {
	total := 0
	for _, count := range u.Requests {
		total += count
	}
	return total
}

type meter struct {
	limits  Limits
	usage   Usage
	budgets map[caller]*budget
}

type budget struct {
	hour, minute window
	inFlight     int
}

// window counts from its first use until it ends.
type window struct {
	used int
	ends time.Time
}

func (w *window) renew(now time.Time, length time.Duration) {
	if !now.Before(w.ends) {
		*w = window{ends: now.Add(length).Truncate(time.Second)}
	}
}

// SetLimits replaces the limits, and gives every credential its full quota.
func (s *Server) SetLimits(limits Limits) {
	s.mu.Lock()
	defer s.unlock()
	s.meter.limits = limits
	s.meter.budgets = map[caller]*budget{}
}

// Usage returns the counts since the start or ResetUsage.
func (s *Server) Usage() Usage {
	s.mu.Lock()
	defer s.unlock()
	usage := s.meter.usage
	usage.Requests = maps.Clone(usage.Requests)
	return usage
}

// ResetUsage zeroes the counts. It gives back no quota.
func (s *Server) ResetUsage() {
	s.mu.Lock()
	defer s.unlock()
	s.meter.usage = Usage{}
}

func (m *meter) count(route Route) {
	if m.usage.Requests == nil {
		m.usage.Requests = map[Route]int{}
	}
	m.usage.Requests[route]++
}

// limit runs serve if the caller's limits allow, and charges for it.
func (m *meter) limit(who caller, method string, now time.Time, serve func() answer) answer {
	if m.budgets[who] == nil {
		m.budgets[who] = &budget{}
	}
	b := m.budgets[who]
	b.hour.renew(now, time.Hour)
	b.minute.renew(now, time.Minute)
	points := 5
	if method == http.MethodGet {
		points = 1
	}
	if refusal, refused := m.limits.refusal(b, points, now); refused {
		m.usage.Limited++
		return m.limits.describe(b, refusal)
	}
	b.minute.used += points
	b.inFlight++
	a := serve()
	b.inFlight--
	if a.status == http.StatusNotModified {
		m.usage.NotModified++
	} else {
		b.hour.used++
		m.usage.Quota++
	}
	return m.limits.describe(b, a)
}

func (l Limits) refusal(b *budget, points int, now time.Time) (answer, bool) {
	exceeds := func(used, limit int) bool { return limit > 0 && used > limit }
	const secondary = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
	switch {
	case exceeds(b.hour.used+1, l.PerHour):
		return refuse(http.StatusForbidden, "API rate limit exceeded"), true
	case exceeds(b.minute.used+points, l.PointsPerMinute):
		return refuse(http.StatusForbidden, secondary).retryAfter(b.minute.ends.Sub(now)), true
	case exceeds(b.inFlight+1, l.Concurrent):
		return refuse(http.StatusForbidden, secondary), true
	}
	return answer{}, false
}

func (l Limits) describe(b *budget, a answer) answer {
	if l.PerHour == 0 {
		return a
	}
	return a.with("X-RateLimit-Limit", strconv.Itoa(l.PerHour)).
		with("X-RateLimit-Remaining", strconv.Itoa(max(l.PerHour-b.hour.used, 0))).
		with("X-RateLimit-Used", strconv.Itoa(b.hour.used)).
		with("X-RateLimit-Reset", strconv.FormatInt(b.hour.ends.Unix(), 10)).
		with("X-RateLimit-Resource", "core")
}

func (a answer) retryAfter(wait time.Duration) answer {
	return a.with("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
}
