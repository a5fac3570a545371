package readiness

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// builtIn judges a kind that Kubernetes itself serves. The cases are those where kstatus alone
// would be green too early, would never be green, or would lose the controller's message.
func builtIn(kind schema.GroupKind, root fields) Result {
	spec, status := root.child("spec"), root.child("status")
	all := conditionsOf(status)
	switch kind.String() {
	case "Pod":
		return podObject(status)
	case "Deployment.apps":
		return deployment(root, all)
	case "ReplicaSet.apps", "ReplicationController":
		return replicaSet(root, all)
	case "StatefulSet.apps":
		return statefulSet(root)
	case "DaemonSet.apps":
		return daemonSet(root)
	case "Job.batch":
		return job(spec, status, all)
	case "Service":
		if spec.text("type") == "LoadBalancer" {
			return address(status)
		}
	case "Ingress.networking.k8s.io":
		return address(status)
	case "PersistentVolumeClaim":
		return claim(root)
	case "PersistentVolume":
		return volume(status)
	case "Node":
		return byCondition(all, "Ready")
	case "APIService.apiregistration.k8s.io":
		return apiService(root, all)
	case "CustomResourceDefinition.apiextensions.k8s.io":
		if c, _ := all.get("NamesAccepted"); c.status == isFalse && c.reason != "NotAccepted" {
			return verdict(Failed, c.String())
		}
		return byCondition(all, "Established").briefly()
	case "PodDisruptionBudget.policy":
		switch c, _ := all.get("DisruptionAllowed"); {
		case budgetCannotCount(kind, root):
			return noted("applied, but it allows no eviction", c.message)
		case c.reason == "SyncFailed":
			return verdict(Failing, c.String())
		case blank(root["status"]) || len(all) == 0 && status["observedGeneration"] == nil:
			return verdict(Waiting, "its controller has not counted the pods yet").briefly()
		}
	case "CertificateSigningRequest.certificates.k8s.io":
		if c, found := all.first(func(c condition) bool { return c.is("Denied") || c.is("Failed") }); found {
			return verdict(Failed, c.String())
		}
	case "":
		return verdict(Unknown, "the object has no kind")
	}
	if root.text("apiVersion") != "v1" && kind.Group == "" {
		return verdict(Unknown, "the object has no valid apiVersion")
	}
	result := byKstatus(root)
	if result.Verdict == Ready {
		result.Message = "applied"
	}
	return result
}

// budgetCannotCount holds for a PodDisruptionBudget over pods whose owner has no scale subresource. No wait changes that, and the pods run all the same.
func budgetCannotCount(kind schema.GroupKind, root fields) bool {
	if kind.String() != "PodDisruptionBudget.policy" {
		return false
	}
	c, _ := conditionsOf(root.child("status")).get("DisruptionAllowed")
	return c.reason == "SyncFailed" && slices.ContainsFunc([]string{"scale subresource", "found no controllers", "no matches for kind", "could not find the requested resource"},
		func(phrase string) bool { return strings.Contains(c.message, phrase) })
}

// byKstatus passes on only the parts that kstatus reads, so its errors cannot quote a Secret's data.
func byKstatus(root fields) Result {
	generation, _ := root.child("metadata").count("generation")
	object := map[string]any{
		"apiVersion": root.text("apiVersion"),
		"kind":       root.text("kind"),
		"metadata":   map[string]any{},
		"spec":       withIntegers[int64](map[string]any(root.child("spec"))),
		"status":     withIntegers[int64](map[string]any(root.child("status"))),
	}
	if generation > 0 {
		object["metadata"] = map[string]any{"generation": generation}
	}
	computed, err := kstatus.Compute(&unstructured.Unstructured{Object: object})
	switch {
	case err != nil:
		return verdict(Unknown, "the status is malformed", err.Error())
	case computed.Status == kstatus.CurrentStatus:
		return verdict(Ready, computed.Message)
	case computed.Status == kstatus.FailedStatus:
		return verdict(Failed, computed.Message)
	}
	return verdict(Waiting, cmp.Or(computed.Message, "in progress"))
}

func podObject(status fields) Result {
	var pod corev1.Pod
	encoded, err := json.Marshal(status)
	if err == nil {
		err = json.Unmarshal(encoded, &pod.Status)
	}
	if err != nil {
		return verdict(Unknown, "the status is malformed", err.Error())
	}
	return Pod(&pod)
}

func byCondition(all conditions, kind string) Result {
	switch c, found := all.get(kind); {
	case !found:
		return verdict(Waiting, "not "+kind+" yet")
	case c.status == isTrue:
		return verdict(Ready, c.String())
	default:
		return verdict(Waiting, c.String())
	}
}

// apiService passes on the sandbox's note, without which one that it merely answers for would look real.
func apiService(root fields, all conditions) Result {
	result := byCondition(all, "Available")
	if note := root.child("metadata", "annotations").text("crdlink.dev/skipped"); note != "" && result.Verdict == Ready {
		return noted(note)
	}
	return result
}

// address does not wait for a load balancer: most development clusters have none, and the
// backends are reachable without it.
func address(status fields) Result {
	for _, entry := range status.child("loadBalancer").children("ingress") {
		if at := entry.text("hostname", "ip"); at != "" {
			return verdict(Ready, "address "+at)
		}
	}
	return noted("applied; no external address yet, and none is awaited")
}

// claim waits for a volume only when binding is known to be due. A class may hold it back until a
// pod uses the claim, and that pod may itself be waiting for this row.
func claim(root fields) Result {
	spec, annotations := root.child("spec"), root.child("metadata", "annotations")
	storageClass := spec.text("storageClassName")
	provisioner := annotations.text("volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner")
	switch phase := root.child("status").text("phase"); {
	case phase == "Bound":
		return verdict(Ready, "Bound")
	case phase == "Lost":
		return verdict(Failed, "Lost", "its volume "+spec.text("volumeName")+" is gone")
	case spec.text("volumeName") != "":
		return verdict(Waiting, "Pending", "not bound to volume "+spec.text("volumeName")+" yet")
	case provisioner != "":
		return verdict(Waiting, "Pending", "waiting for a volume from "+provisioner)
	case annotations.text("volume.kubernetes.io/selected-node") != "":
		return verdict(Waiting, "Pending", "waiting for a volume on its pod's node")
	case storageClass == "":
		return verdict(Waiting, "Pending", "it has no storage class, and no volume matches yet")
	}
	result := noted("Pending", "not awaited, as storage class "+storageClass+" may bind it only when a pod uses it")
	result.Silent = true
	return result
}

func volume(status fields) Result {
	switch phase := cmp.Or(status.text("phase"), "Pending"); phase {
	case "Available", "Bound":
		return verdict(Ready, phase)
	case "Failed":
		return verdict(Failed, phase, explanation(status))
	default:
		return verdict(Waiting, phase, explanation(status))
	}
}
