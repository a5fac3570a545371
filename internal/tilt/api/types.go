package api

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/tilt"
)

// Tilt publishes no Go module of its API that can be imported, so this file holds the fields in use.

func tiltResource(kind, plural string) cluster.Resource {
	return cluster.NewResource("tilt.dev/v1alpha1", kind, plural, false)
}

// The resources in use.
var (
	Applies      = tiltResource("KubernetesApply", "kubernetesapplys")
	Buttons      = tiltResource("UIButton", "uibuttons")
	Clusters     = tiltResource("Cluster", "clusters")
	Commands     = tiltResource("Cmd", "cmds")
	ConfigMaps   = tiltResource("ConfigMap", "configmaps")
	Discoveries  = tiltResource("KubernetesDiscovery", "kubernetesdiscoveries")
	FileWatches  = tiltResource("FileWatch", "filewatches")
	ImageMaps    = tiltResource("ImageMap", "imagemaps")
	PortForwards = tiltResource("PortForward", "portforwards")
	Sessions     = tiltResource("Session", "sessions")
	UIResources  = tiltResource("UIResource", "uiresources")
)

// The labels and annotations in use.
const (
	ResourceAnnotation = "tilt.dev/resource"
	TemplateHashLabel  = "tilt.dev/pod-template-hash"
	// RoleLabel marks the ConfigMaps that the extension declares.
	RoleLabel = "crdlink.dev/role"
	// RowLabel marks, with a row's ID, its outline and what its helper made through the API.
	RowLabel = "crdlink.dev/row"
)

// RowID stands for a row's name, which may hold anything, in the names of objects.
func RowID(row string) string { return tilt.ShortHash(row) }

// ConfigMap carries data from a load to a row, or holds a resource's switch.
type ConfigMap struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Data     map[string]string `json:"data"`
}

// DisableName names the ConfigMap that Tilt keeps for each resource, for as long as the Tiltfile has it.
func DisableName(resource string) string { return resource + "-disable" }

// Disabled reads the ConfigMap that DisableName names.
func (c ConfigMap) Disabled() bool { return c.Data["isDisabled"] == "true" }

// Session describes the Tilt process.
type Session struct {
	Status struct {
		PID       int              `json:"pid"`
		StartTime metav1.MicroTime `json:"startTime"`
	} `json:"status"`
}

// ClusterSpec asks Tilt to connect to a cluster.
type ClusterSpec struct {
	Connection struct {
		Kubernetes struct {
			Context   string `json:"context"`
			Namespace string `json:"namespace"`
		} `json:"kubernetes"`
	} `json:"connection"`
}

// Cluster tells whether Tilt has connected.
type Cluster struct {
	Status struct {
		ConnectedAt *metav1.MicroTime `json:"connectedAt"`
		Error       string            `json:"error"`
	} `json:"status"`
}

// DiscoverySpec asks Tilt to follow pods.
type DiscoverySpec struct {
	Cluster        string                 `json:"cluster"`
	Watches        []WatchRef             `json:"watches"`
	ExtraSelectors []metav1.LabelSelector `json:"extraSelectors"`
	LogStreams     *LogStreamTemplate     `json:"podLogStreamTemplateSpec,omitempty"`
}

// WatchRef names a pod, or a whole namespace.
type WatchRef struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name,omitempty"`
	UID       types.UID `json:"uid,omitempty"`
}

// LogStreamTemplate says which logs of a followed pod to show.
type LogStreamTemplate struct {
	SinceTime        *metav1.Time `json:"sinceTime,omitempty"`
	IgnoreContainers []string     `json:"ignoreContainers,omitempty"`
	OnlyContainers   []string     `json:"onlyContainers,omitempty"`
}

// Discovery tells which pods Tilt follows.
type Discovery struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		Pods []struct {
			UID types.UID `json:"uid"`
		} `json:"pods"`
		Running *struct{} `json:"running"`
		Waiting *struct {
			Reason string `json:"reason"`
		} `json:"waiting"`
	} `json:"status"`
}

// PortForwardSpec asks Tilt to forward ports to one pod.
type PortForwardSpec struct {
	Cluster   string    `json:"cluster"`
	Namespace string    `json:"namespace"`
	PodName   string    `json:"podName"`
	Forwards  []Forward `json:"forwards"`
}

// Forward joins a local port to one of a container.
type Forward struct {
	Host          string `json:"host,omitempty"`
	LocalPort     int32  `json:"localPort"`
	ContainerPort int32  `json:"containerPort"`
}

// CommandSpec asks Tilt to run a program once.
type CommandSpec struct {
	Args []string `json:"args"`
	Dir  string   `json:"dir"`
	Env  []string `json:"env"`
}

// Command tells whether that program has ended.
type Command struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		Terminated *struct{} `json:"terminated"`
	} `json:"status"`
}

// FileWatchSpec asks Tilt to watch files.
type FileWatchSpec struct {
	WatchedPaths []string `json:"watchedPaths"`
}

// FileWatch tells whether Tilt has begun to, and what it has seen last.
type FileWatch struct {
	Status struct {
		MonitorStartTime *metav1.MicroTime `json:"monitorStartTime"`
		FileEvents       []struct {
			Time      metav1.MicroTime `json:"time"`
			SeenFiles []string         `json:"seenFiles"`
		} `json:"fileEvents"`
	} `json:"status"`
}

// Button tells when it was last pressed, by the browser's clock.
type Button struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		LastClickedAt metav1.MicroTime `json:"lastClickedAt"`
	} `json:"status"`
}

// ImageMap holds the latest build of an image.
type ImageMap struct {
	Spec struct {
		Selector string `json:"selector"`
	} `json:"spec"`
	Status struct {
		ImageFromCluster string           `json:"imageFromCluster"`
		BuildStartTime   metav1.MicroTime `json:"buildStartTime"`
	} `json:"status"`
}

// KubernetesApply is what one of Tilt's own resources applies, and the result.
type KubernetesApply struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		YAML      string   `json:"yaml"`
		ImageMaps []string `json:"imageMaps"`
		Discovery struct {
			ExtraSelectors []metav1.LabelSelector `json:"extraSelectors"`
		} `json:"kubernetesDiscoveryTemplateSpec"`
	} `json:"spec"`
	Status struct {
		ResultYAML    string           `json:"resultYAML"`
		Error         string           `json:"error"`
		LastApplyTime metav1.MicroTime `json:"lastApplyTime"`
	} `json:"status"`
}

// UIResource is a row as Tilt shows it.
type UIResource struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		UpdateStatus   string           `json:"updateStatus"`
		RuntimeStatus  string           `json:"runtimeStatus"`
		TriggerMode    int              `json:"triggerMode"`
		LastDeployTime metav1.MicroTime `json:"lastDeployTime"`
		DisableStatus  struct {
			State string `json:"state"`
		} `json:"disableStatus"`
		Waiting struct {
			Reason string `json:"reason"`
			On     []struct {
				Name string `json:"name"`
			} `json:"on"`
		} `json:"waiting"`
	} `json:"status"`
}

// StartsByHand covers the two modes with auto_init=False. The update status alone does not tell: it is "none" for every resource at first.
func (u UIResource) StartsByHand() bool {
	return u.Status.TriggerMode == 2 || u.Status.TriggerMode == 3
}

// Manual covers Tilt's two manual modes, with and without a first automatic run.
func (u UIResource) Manual() bool { return u.Status.TriggerMode == 1 || u.Status.TriggerMode == 2 }

// TriggeredAfter reports whether Tilt has updated the resource since then, which for a manual one takes a trigger.
func (u UIResource) TriggeredAfter(then time.Time) bool { return u.Status.LastDeployTime.After(then) }

// Resource names the resource that the apply belongs to.
func (k KubernetesApply) Resource() string {
	if name := k.Metadata.Annotations[ResourceAnnotation]; name != "" {
		return name
	}
	return k.Metadata.Name
}
