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

// reservations are those of one autoscaler: the webhook's, and the manual ones.
type reservations struct {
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

func readReservations(hra *autoscaler) *reservations {
	trigger, _ := jobTrigger(hra.Spec)
	rs := &reservations{jobRecord: readRecord(hra), room: int64(hra.Spec.MaxReplicas), duration: cmp.Or(trigger.Duration.Duration, defaultDuration)}
	ours := map[string]bool{}
	for _, job := range rs.Open {
		ours[reservationName(job.ID)] = true
	}
	for _, reservation := range hra.Spec.CapacityReservations {
		if !ours[reservation.Name] {
			rs.manual = append(rs.manual, reservation)
		}
	}
	return rs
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
func (rs *reservations) record(job webhook.Job) error {
	switch {
	case job.Completed:
		rs.release(job.ID)
	case rs.knows(job.ID):
	case len(rs.Open) >= maxOpenJobs:
		return errFull
	default:
		rs.Open = append(rs.Open, openJob{ID: job.ID})
	}
	return nil
}

func (rs *reservations) release(id int64) {
	rs.Open = slices.DeleteFunc(rs.Open, func(job openJob) bool { return job.ID == id })
	rs.manual = slices.DeleteFunc(rs.manual, func(r v1alpha1.CapacityReservation) bool { return r.Name == reservationName(id) })
	if !slices.Contains(rs.Closed, id) {
		rs.Closed = append(rs.Closed, id)
		rs.Closed = rs.Closed[max(0, len(rs.Closed)-maxClosedJobs):]
	}
}

// settle drops what has expired, and lets just those jobs age that have room below maxReplicas. Manual reservations
// take none of that room, since a job can use their runners.
func (rs *reservations) settle(now time.Time) {
	for _, job := range slices.Clone(rs.Open) {
		if expired(rs.reservation(job), now) {
			rs.release(job.ID)
		}
	}
	for i := range rs.Open {
		if int64(i) >= rs.room {
			rs.Open[i].Since = 0
		} else if rs.Open[i].Since == 0 {
			rs.Open[i].Since = now.Unix()
		}
	}
	rs.manual = slices.DeleteFunc(rs.manual, func(r v1alpha1.CapacityReservation) bool { return expired(r, now) })
	for i, r := range rs.manual {
		if r.ExpirationTime.IsZero() {
			rs.manual[i].ExpirationTime = timestamp(now.Add(rs.duration))
		}
	}
}

func (rs *reservations) reservation(job openJob) v1alpha1.CapacityReservation {
	r := v1alpha1.CapacityReservation{Name: reservationName(job.ID), Replicas: 1}
	if job.Since != 0 {
		since := time.Unix(job.Since, 0)
		r.EffectiveTime, r.ExpirationTime = timestamp(since), timestamp(since.Add(rs.duration))
	}
	return r
}

// write settles the reservations, and puts them in hra.
func (rs *reservations) write(hra *autoscaler, now time.Time) {
	rs.settle(now)
	hra.Spec.CapacityReservations = slices.Clone(rs.manual)
	for _, job := range rs.Open {
		hra.Spec.CapacityReservations = append(hra.Spec.CapacityReservations, rs.reservation(job))
	}
	if len(rs.Open)+len(rs.Closed) > 0 {
		record, _ := json.Marshal(rs.jobRecord) // numbers always encode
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
func reservedAt(all []v1alpha1.CapacityReservation, now time.Time) (replicas int64, expiry time.Time) {
	for _, r := range all {
		if !expired(r, now) {
			replicas += int64(r.Replicas)
			expiry = earliest(expiry, r.ExpirationTime.Time.Time)
		}
	}
	return replicas, expiry
}
