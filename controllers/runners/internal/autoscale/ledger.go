package autoscale

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/webhook"
)

const (
	// jobsAnnotation holds a jobRecord.
	jobsAnnotation = "actions.summerwind.dev/webhook-jobs"
	recordVersion  = 1
	// These keep the annotation well below the 256 KiB that Kubernetes allows.
	maxOpenJobs, maxClosedJobs = 2000, 2000

	defaultDuration = 10 * time.Minute
)

var errFull = fmt.Errorf("it already has reservations for %d jobs", maxOpenJobs)

// jobRecord is what the webhook has heard. The open jobs are in spec.capacityReservations too, but applying a
// manifest that has such a list replaces all of it, and leaves the annotation alone.
type jobRecord struct {
	Version int `json:"version"`
	// Open jobs have a reservation. The oldest is first.
	Open []openJob `json:"open,omitempty"`
	// Closed are the jobs that last completed or expired, so that a late or repeated delivery reserves nothing.
	Closed []int64 `json:"closed,omitempty"`
}

type openJob struct {
	ID int64 `json:"id"`
	// Since is when its reservation began to age, in Unix time, or 0 while it waits for room.
	Since int64 `json:"since,omitempty"`
}

func reservationName(job int64) string { return fmt.Sprint("job-", job) }

// ledger is an autoscaler's reservations.
type ledger struct {
	jobRecord
	// manual are the reservations that somebody else wrote.
	manual   []v1alpha1.CapacityReservation
	room     int64
	duration time.Duration
}

// readRecord starts afresh if the annotation is unreadable. Its reservations then stay, as manual ones, until they expire.
func readRecord(hra *autoscaler) jobRecord {
	var record jobRecord
	if json.Unmarshal([]byte(hra.Annotations[jobsAnnotation]), &record) != nil || record.Version != recordVersion {
		return jobRecord{Version: recordVersion}
	}
	return record
}

func readLedger(hra *autoscaler) *ledger {
	trigger, _ := jobTrigger(hra.Spec)
	l := &ledger{jobRecord: readRecord(hra), room: int64(hra.Spec.MaxReplicas), duration: cmp.Or(trigger.Duration.Duration, defaultDuration)}
	ours := map[string]bool{}
	for _, job := range l.Open {
		ours[reservationName(job.ID)] = true
	}
	for _, reservation := range hra.Spec.CapacityReservations {
		if !ours[reservation.Name] {
			l.manual = append(l.manual, reservation)
		}
	}
	return l
}

func jobTrigger(spec v1alpha1.AutoscalerSpec) (trigger v1alpha1.ScaleUpTrigger, found bool) {
	if len(spec.ScaleUpTriggers) != 1 || spec.ScaleUpTriggers[0].GitHubEvent.WorkflowJob == nil {
		return trigger, false
	}
	return spec.ScaleUpTriggers[0], true
}

func (r *jobRecord) knows(id int64) bool {
	return slices.Contains(r.Closed, id) || slices.ContainsFunc(r.Open, func(job openJob) bool { return job.ID == id })
}

// record takes in a delivery. Its order among the job's other deliveries, and how often it comes, make no difference.
func (l *ledger) record(job webhook.Job) error {
	switch {
	case job.Completed:
		l.release(job.ID)
	case l.knows(job.ID):
	case len(l.Open) >= maxOpenJobs:
		return errFull
	default:
		l.Open = append(l.Open, openJob{ID: job.ID})
	}
	return nil
}

func (l *ledger) release(id int64) {
	l.Open = slices.DeleteFunc(l.Open, func(job openJob) bool { return job.ID == id })
	l.manual = slices.DeleteFunc(l.manual, func(r v1alpha1.CapacityReservation) bool { return r.Name == reservationName(id) })
	if !slices.Contains(l.Closed, id) {
		l.Closed = append(l.Closed, id)
		l.Closed = l.Closed[max(0, len(l.Closed)-maxClosedJobs):]
	}
}

// settle drops what has expired, and lets just those jobs age that have room below maxReplicas. Manual reservations
// take none of that room, since a job can use their runners.
func (l *ledger) settle(now time.Time) {
	for _, job := range slices.Clone(l.Open) {
		if expired(l.reservation(job), now) {
			l.release(job.ID)
		}
	}
	for i := range l.Open {
		if int64(i) >= l.room {
			l.Open[i].Since = 0
		} else if l.Open[i].Since == 0 {
			l.Open[i].Since = now.Unix()
		}
	}
	l.manual = slices.DeleteFunc(l.manual, func(r v1alpha1.CapacityReservation) bool { return expired(r, now) })
	for i, r := range l.manual {
		if r.ExpirationTime.IsZero() {
			l.manual[i].ExpirationTime = timestamp(now.Add(l.duration))
		}
	}
}

func (l *ledger) reservation(job openJob) v1alpha1.CapacityReservation {
	r := v1alpha1.CapacityReservation{Name: reservationName(job.ID), Replicas: 1}
	if job.Since != 0 {
		since := time.Unix(job.Since, 0)
		r.EffectiveTime, r.ExpirationTime = timestamp(since), timestamp(since.Add(l.duration))
	}
	return r
}

// write settles the ledger, and puts it in hra.
func (l *ledger) write(hra *autoscaler, now time.Time) {
	l.settle(now)
	hra.Spec.CapacityReservations = slices.Clone(l.manual)
	for _, job := range l.Open {
		hra.Spec.CapacityReservations = append(hra.Spec.CapacityReservations, l.reservation(job))
	}
	if len(l.Open)+len(l.Closed) > 0 {
		record, _ := json.Marshal(l.jobRecord) // numbers always encode
		metav1.SetMetaDataAnnotation(&hra.ObjectMeta, jobsAnnotation, string(record))
	}
}

func timestamp(t time.Time) v1alpha1.Timestamp {
	return v1alpha1.Timestamp{Time: metav1.NewTime(t).Rfc3339Copy()}
}

func expired(r v1alpha1.CapacityReservation, now time.Time) bool {
	return !r.ExpirationTime.IsZero() && !r.ExpirationTime.After(now)
}

// reservedAt sums the reservations that have not expired, and says when the next one does, if ever.
func reservedAt(reservations []v1alpha1.CapacityReservation, now time.Time) (replicas int64, expiry time.Time) {
	for _, r := range reservations {
		if !expired(r, now) {
			replicas, expiry = replicas+int64(r.Replicas), earliest(expiry, r.ExpirationTime.Time.Time)
		}
	}
	return replicas, expiry
}
