package tilt

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// Tilt publishes no Go module of its API that can be imported, so this file holds the fields in use.

func tiltResource(kind, plural string) cluster.Resource {
	return cluster.NewResource("tilt.dev/v1alpha1", kind, plural, false)
}

var (
	applies      = tiltResource("KubernetesApply", "kubernetesapplys")
	clusters     = tiltResource("Cluster", "clusters")
	commands     = tiltResource("Cmd", "cmds")
	configMaps   = tiltResource("ConfigMap", "configmaps")
	discoveries  = tiltResource("KubernetesDiscovery", "kubernetesdiscoveries")
	fileWatches  = tiltResource("FileWatch", "filewatches")
	imageMaps    = tiltResource("ImageMap", "imagemaps")
	portForwards = tiltResource("PortForward", "portforwards")
	sessions     = tiltResource("Session", "sessions")
	uiResources  = tiltResource("UIResource", "uiresources")
)

const (
	resourceAnnotation = "tilt.dev/resource"
	templateHashLabel  = "tilt.dev/pod-template-hash"
	// roleLabel marks the ConfigMaps that the extension declares.
	roleLabel = "crdlink.dev/role"
	// rowLabel marks, with a row's ID, its outline and what its helper made through the API.
	rowLabel = "crdlink.dev/row"
)

// rowID stands for a row's name, which may hold anything, in the names of objects.
func rowID(row string) string { return shortHash(row) }

type configMap struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Data     map[string]string `json:"data"`
}

// disableName names the ConfigMap that Tilt keeps for each resource, for as long as the Tiltfile has it.
func disableName(resource string) string { return resource + "-disable" }

func (c configMap) disabled() bool { return c.Data["isDisabled"] == "true" }

type tiltSession struct {
	Status struct {
		PID       int              `json:"pid"`
		StartTime metav1.MicroTime `json:"startTime"`
	} `json:"status"`
}

type clusterSpec struct {
	Connection struct {
		Kubernetes struct {
			Context   string `json:"context"`
			Namespace string `json:"namespace"`
		} `json:"kubernetes"`
	} `json:"connection"`
}

type tiltCluster struct {
	Status struct {
		ConnectedAt *metav1.MicroTime `json:"connectedAt"`
		Error       string            `json:"error"`
	} `json:"status"`
}

type discoverySpec struct {
	Cluster        string                 `json:"cluster"`
	Watches        []watchRef             `json:"watches"`
	ExtraSelectors []metav1.LabelSelector `json:"extraSelectors"`
	LogStreams     *logStreamTemplate     `json:"podLogStreamTemplateSpec,omitempty"`
}

type watchRef struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name,omitempty"`
	UID       types.UID `json:"uid,omitempty"`
}

type logStreamTemplate struct {
	SinceTime        *metav1.Time `json:"sinceTime,omitempty"`
	IgnoreContainers []string     `json:"ignoreContainers,omitempty"`
	OnlyContainers   []string     `json:"onlyContainers,omitempty"`
}

type discovery struct {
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

type portForwardSpec struct {
	Cluster   string    `json:"cluster"`
	Namespace string    `json:"namespace"`
	PodName   string    `json:"podName"`
	Forwards  []forward `json:"forwards"`
}

type forward struct {
	Host          string `json:"host,omitempty"`
	LocalPort     int32  `json:"localPort"`
	ContainerPort int32  `json:"containerPort"`
}

type commandSpec struct {
	Args []string `json:"args"`
	Dir  string   `json:"dir"`
	Env  []string `json:"env"`
}

type command struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		Terminated *struct{} `json:"terminated"`
	} `json:"status"`
}

type fileWatchSpec struct {
	WatchedPaths []string `json:"watchedPaths"`
}

type fileWatch struct {
	Status struct {
		MonitorStartTime *metav1.MicroTime `json:"monitorStartTime"`
	} `json:"status"`
}

type imageMap struct {
	Spec struct {
		Selector string `json:"selector"`
	} `json:"spec"`
	Status struct {
		ImageFromCluster string           `json:"imageFromCluster"`
		BuildStartTime   metav1.MicroTime `json:"buildStartTime"`
	} `json:"status"`
}

type kubernetesApply struct {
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

type uiResource struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		UpdateStatus  string `json:"updateStatus"`
		TriggerMode   int    `json:"triggerMode"`
		DisableStatus struct {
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

// startsByHand covers the two modes with auto_init=False. The update status alone does not tell: it is "none" for every resource at first.
func (u uiResource) startsByHand() bool {
	return u.Status.TriggerMode == 2 || u.Status.TriggerMode == 3
}

// manual covers Tilt's two manual modes, with and without a first automatic run.
func (u uiResource) manual() bool { return u.Status.TriggerMode == 1 || u.Status.TriggerMode == 2 }
