package readiness

import (
	"fmt"
	"slices"
)

func specReplicas(root fields) int64 {
	if n, set := root.child("spec").count("replicas"); set {
		return n
	}
	return 1
}

func readyCount(have, want int64) Result {
	text := fmt.Sprintf("%d/%d pods ready", have, want)
	if have < want {
		return verdict(Waiting, text)
	}
	return verdict(Ready, text)
}

// rollout takes the verdict from kstatus, and words the common cases as a count of ready pods.
func rollout(root fields, readyKey string, want int64) Result {
	result := byKstatus(root)
	have, _ := root.child("status").count(readyKey)
	counted := readyCount(have, want)
	if result.Verdict == Waiting && counted.Verdict == Ready {
		return verdict(Waiting, "rolling out", result.Message)
	}
	if result.Verdict == Waiting || result.Verdict == Ready {
		return counted
	}
	return result
}

func deployment(root fields, all conditions) Result {
	if c, _ := all.get("Progressing"); c.reason == "ProgressDeadlineExceeded" && !deadlineIsHistory(root) {
		cause, _ := all.get("ReplicaFailure")
		return verdict(Failed, c.reason, c.message, cause.message)
	}
	if c, found := all.holds("ReplicaFailure"); found {
		return verdict(Failing, c.reason, c.message)
	}
	want := specReplicas(root)
	if paused, _ := truth(root.child("spec")["paused"]); !paused {
		if c, _ := all.get("Progressing"); c.reason == "ProgressDeadlineExceeded" {
			return afterDeadline(root.child("status"), want)
		}
		return rollout(root, "readyReplicas", want)
	}
	// kstatus never finds a paused Deployment done, even with nothing left to roll out.
	status := root.child("status")
	updated, _ := status.count("updatedReplicas")
	available, _ := status.count("availableReplicas")
	total, _ := status.count("replicas")
	if updated < want || available < want || total > want {
		return verdict(Waiting, fmt.Sprintf("paused by spec.paused, with %d/%d pods updated and %d available", updated, want, available)).doubting(Paused)
	}
	return noted(readyCount(available, want).Message + " (paused)")
}

// deadlineIsHistory reports whether a Deployment has had a new template, or has been scaled to nothing, since it missed its deadline.
func deadlineIsHistory(root fields) bool {
	var missedAt string
	for _, c := range root.child("status").children("conditions") {
		if c.text("type") == "Progressing" {
			missedAt = c.text("lastUpdateTime")
		}
	}
	changedSince := func(writer fields) bool {
		return writer.child("fieldsV1", "f:spec")["f:template"] != nil && missedAt != "" && writer.text("time") >= missedAt
	}
	return specReplicas(root) == 0 || slices.ContainsFunc(root.child("metadata").children("managedFields"), changedSince)
}

// afterDeadline goes by the counts alone, since kstatus would fail the Deployment for its old condition.
func afterDeadline(status fields, want int64) Result {
	updated, _ := status.count("updatedReplicas")
	available, _ := status.count("availableReplicas")
	total, _ := status.count("replicas")
	if updated < want || total > want {
		return verdict(Waiting, fmt.Sprintf("rolling out: %d/%d pods updated; an earlier revision missed its deadline", updated, want))
	}
	return readyCount(available, want)
}

func replicaSet(root fields, all conditions) Result {
	if c, found := all.holds("ReplicaFailure"); found {
		return verdict(Failing, c.reason, c.message)
	}
	return rollout(root, "readyReplicas", specReplicas(root))
}

func statefulSet(root fields) Result {
	status, want := root.child("status"), specReplicas(root)
	result := rollout(root, "readyReplicas", want)
	if updatesOnDelete(root) {
		result = onDelete(status, "readyReplicas", "updatedReplicas", want)
	}
	// kstatus knows nothing of minReadySeconds.
	available, counted := status.count("availableReplicas")
	seconds, _ := root.child("spec").count("minReadySeconds")
	if result.Verdict == Ready && (counted || seconds > 0) && available < want {
		return verdict(Waiting, fmt.Sprintf("%d/%d pods available; each has to stay ready for %d s", available, want, seconds))
	}
	return result
}

func daemonSet(root fields) Result {
	status := root.child("status")
	want, counted := status.count("desiredNumberScheduled")
	if _, observed := status.count("observedGeneration"); !counted || !observed {
		return verdict(Waiting, "its controller has not counted the nodes yet")
	}
	if want == 0 {
		return noted("no node matches, so it has no pods")
	}
	if updatesOnDelete(root) {
		return onDelete(status, "numberReady", "updatedNumberScheduled", want)
	}
	return rollout(root, "numberReady", want)
}

func updatesOnDelete(root fields) bool {
	return root.child("spec", "updateStrategy").text("type") == "OnDelete"
}

// onDelete waits for pods to be ready, but not to be replaced, which nothing will do unasked.
func onDelete(status fields, readyKey, updatedKey string, want int64) Result {
	have, _ := status.count(readyKey)
	result := readyCount(have, want)
	if updated, _ := status.count(updatedKey); result.Verdict == Ready && updated < want {
		result.Message += fmt.Sprintf("; %d keep an older spec until you delete them (OnDelete)", want-updated)
		result.Noted = true
	}
	return result
}

func job(spec, status fields, all conditions) Result {
	// FailureTarget comes first, while the last pods are still being stopped.
	for _, kind := range []string{"Failed", "FailureTarget"} {
		if c, found := all.holds(kind); found {
			return verdict(Failed, "the job failed", c.reason, c.message)
		}
	}
	if _, found := all.holds("Complete"); found {
		return verdict(Ready, "completed")
	}
	if suspended, _ := truth(spec["suspend"]); suspended {
		return verdict(Waiting, "paused by spec.suspend").doubting(Paused)
	}
	active, _ := status.count("active")
	succeeded, _ := status.count("succeeded")
	failed, _ := status.count("failed")
	return verdict(Waiting, fmt.Sprintf("not complete: %d active, %d succeeded, %d failed", active, succeeded, failed))
}
