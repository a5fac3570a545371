// Package kubelet does what a kubelet would for simulated containers: it names them and serves their logs.
package kubelet

import (
	"crypto/sha256"
	"fmt"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

var statusLists = []string{"initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"}

// FillContainerIDs gives an ID to each started container that a merge patch of the pod leaves without one. Tilt
// streams no log from such a container.
func FillContainerIDs(pod *objects.Object, patch map[string]any) {
	for _, list := range statusLists {
		for _, item := range objects.List(patch, "status", list) {
			if status := objects.Map(item); status != nil && objects.String(status, "containerID") == "" {
				if id := containerID(pod, previousStatus(pod, list, status), status); id != "" {
					status["containerID"] = id
				}
			}
		}
	}
}

// ContainerIDOperations is FillContainerIDs for a JSON patch, given the pod before and after it.
func ContainerIDOperations(before, after *objects.Object) []any {
	var operations []any
	for _, list := range statusLists {
		for i, item := range objects.List(after.Object, "status", list) {
			status := objects.Map(item)
			previous := previousStatus(before, list, status)
			current := objects.String(status, "containerID")
			if current != "" && current != objects.String(previous, "containerID") {
				continue
			}
			if id := containerID(before, previous, status); id != current {
				operations = append(operations, language.Operation{Op: "add", Path: fmt.Sprintf("/status/%s/%d/containerID", list, i), Value: id})
			}
		}
	}
	return operations
}

func previousStatus(pod *objects.Object, list string, status map[string]any) map[string]any {
	return objects.Find(objects.List(pod.Object, "status", list), "name", objects.String(status, "name"))
}

// containerID is a pure function, so a Stage that is played again writes the same ID.
func containerID(pod *objects.Object, previous, status map[string]any) string {
	id := objects.String(previous, "containerID")
	running := objects.Map(status, "state", "running") != nil
	if !running && objects.Map(status, "state", "terminated") == nil {
		return id
	}
	restarted := restartCount(status) != restartCount(previous) ||
		objects.String(status, "image") != objects.String(previous, "image") ||
		running && objects.Map(previous, "state", "running") == nil
	if id != "" && !restarted {
		return id
	}
	return fmt.Sprintf("simulated://%x", sha256.Sum256([]byte(string(pod.GetUID())+"/"+objects.String(status, "name")+"/"+id)))
}

func restartCount(status map[string]any) string {
	if count := status["restartCount"]; count != nil {
		return fmt.Sprint(count)
	}
	return "0"
}
