package inside

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

const (
	volumesFolder = "/var/lib/crdlink/volumes"
	provisionedBy = "pv.kubernetes.io/provisioned-by"
	// askedOf is how Kubernetes says that a claim is waiting for a provisioner.
	askedOf = "volume.kubernetes.io/storage-provisioner"
)

var (
	claimsResource  = cluster.NewResource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true)
	classesResource = cluster.NewResource("storage.k8s.io/v1", "StorageClass", "storageclasses", false)
	volumesResource = cluster.NewResource("v1", "PersistentVolume", "persistentvolumes", false)
)

// provideVolumes gives each claim of the default class a folder, and removes that when its volume is released.
func provideVolumes(ctx context.Context) error {
	config, err := clientcmd.BuildConfigFromFlags("", shared(layout.AddOnsKubeconfig))
	if err != nil {
		return err
	}
	client, err := cluster.New(config, "")
	if err != nil {
		return err
	}
	changed := cluster.NewSignal()
	claims := cluster.Watch(ctx, client, cluster.Query{Resource: claimsResource}, cluster.Decode[corev1.PersistentVolumeClaim], changed.Notify)
	volumes := cluster.Watch(ctx, client, cluster.Query{Resource: volumesResource}, cluster.Decode[corev1.PersistentVolume], changed.Notify)
	retry := time.AfterFunc(time.Hour, changed.Notify)
	for changed.Wait(ctx) {
		// A view that is out of date only repeats a request.
		allClaims, _ := claims.Items()
		allVolumes, _ := volumes.Items()
		if err := syncVolumes(ctx, client, allClaims, allVolumes); err != nil {
			log.Print(err)
			retry.Reset(time.Second)
		}
	}
	return context.Cause(ctx)
}

func syncVolumes(ctx context.Context, client *cluster.Client, claims []corev1.PersistentVolumeClaim, volumes []corev1.PersistentVolume) error {
	var errs []error
	existing := sets.New[string]()
	for _, volume := range volumes {
		existing.Insert(volume.Name)
		released := volume.Status.Phase == corev1.VolumeReleased && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
		if released && volume.Annotations[provisionedBy] == layout.Provisioner && volume.DeletionTimestamp == nil {
			errs = append(errs, deleteVolume(ctx, client, &volume))
		}
	}
	for _, claim := range claims {
		waiting := claim.Annotations[askedOf] == layout.Provisioner && claim.Spec.VolumeName == "" && claim.DeletionTimestamp == nil
		// A folder can be neither a block device nor a copy of another volume.
		possible := ptr.Deref(claim.Spec.VolumeMode, "") != corev1.PersistentVolumeBlock && claim.Spec.DataSourceRef == nil
		if volume := volumeFor(&claim); waiting && possible && !existing.Has(volume.Name) {
			errs = append(errs, createVolume(ctx, client, volume))
		}
	}
	return errors.Join(errs...)
}

func volumeFor(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{layout.Name}}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedBy: layout.Provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: ptr.Deref(claim.Spec.StorageClassName, claim.Annotations[corev1.BetaStorageClassAnnotation]), AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
			ClaimRef:               &corev1.ObjectReference{Kind: claimsResource.Kind, APIVersion: "v1", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: filepath.Join(volumesFolder, name)}},
			NodeAffinity:           &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}}}},
		},
	}
}

func createVolume(ctx context.Context, client *cluster.Client, volume *corev1.PersistentVolume) error {
	var class storagev1.StorageClass
	if err := client.Get(ctx, classesResource, "", volume.Spec.StorageClassName, &class); err != nil {
		return fmt.Errorf("reading the class of volume %s: %w", volume.Name, err)
	}
	volume.Spec.PersistentVolumeReclaimPolicy = ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
	folder := volume.Spec.HostPath.Path
	// Any user of a pod may write to it.
	err := errors.Join(os.MkdirAll(folder, 0o777), os.Chmod(folder, 0o777))
	if err == nil {
		err = client.Create(ctx, volumesResource, "", volume)
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating volume %s: %w", volume.Name, err)
	}
	return nil
}

// deleteVolume removes the data only once the API server has confirmed that the volume is still as it was seen.
func deleteVolume(ctx context.Context, client *cluster.Client, volume *corev1.PersistentVolume) error {
	err := client.Delete(ctx, volumesResource, "", volume.Name, &metav1.Preconditions{UID: &volume.UID, ResourceVersion: &volume.ResourceVersion})
	if err == nil {
		err = os.RemoveAll(filepath.Join(volumesFolder, volume.Name))
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting volume %s: %w", volume.Name, err)
	}
	return nil
}
