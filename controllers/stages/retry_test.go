package stages

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// halfRun has sent the first of two patches, which made its selector miss, and waits to try the second again.
// It has a second Stage, for what the first leaves behind.
func halfRun(t *testing.T) *steppedScheduler {
	s := newSteppedScheduler(t, `  steps:
    - patch: {template: 'metadata: {labels: {state: next}}'}
    - patch: {template: 'metadata: {labels: {seen: x}}'}
---
`+podStage+"  selector: {matchLabels: {state: next}}\n"+anHour)
	s.unavailable = 2
	s.see("u", 1, matching)
	s.step("u")
	s.see("u", 10, `"state": "next"`)
	s.step("u")
	require.EqualValues(t, 2, s.requests.Load())
	return s
}

func (s *steppedScheduler) retryNow() {
	for s.queue.Len() > 0 {
		uid, _ := s.queue.Get()
		s.queue.Done(uid)
	}
	s.entries["u"].run.due = time.Time{}
	s.step("u")
}

func TestRetryResumesAtTheFailedActionAndTheNextStageFollows(t *testing.T) {
	s := halfRun(t)
	s.retryNow()
	assert.EqualValues(t, 3, s.requests.Load())

	// The second patch made no new version, so no watch event will come.
	require.Equal(t, 1, s.queue.Len())
	s.step("u")
	assert.Same(t, s.stages[1], s.entries["u"].run.stage)
}

func TestRetryOutlastsChangesToOtherStagesOnly(t *testing.T) {
	for kept, requests := range []int{3, 2} {
		s := halfRun(t)
		s.setStages(s.stages[kept : kept+1])
		s.retryNow()
		assert.EqualValues(t, requests, s.requests.Load())
	}
}

func TestRetryIsCancelledBySomebodyElsesEdit(t *testing.T) {
	s := halfRun(t)
	s.see("u", 11, "")
	s.retryNow()
	assert.EqualValues(t, 2, s.requests.Load())
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	for failures, base := range map[int]time.Duration{0: time.Second, 3: 8 * time.Second, 11: 32 * time.Minute, 500: 32 * time.Minute} {
		assert.InDelta(t, 1.1, float64(backoff(failures))/float64(base), 0.1001)
	}
}
