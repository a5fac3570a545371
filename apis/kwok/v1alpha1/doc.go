// Package v1alpha1 holds Stages and the rules of a simulated kubelet, which are wire-compatible with those of kwok v0.8.0.
//
// +kubebuilder:object:generate=true
// +groupName=kwok.x-k8s.io
package v1alpha1

import "k8s.io/apimachinery/pkg/runtime/schema"

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object paths=.

// GroupVersion is the group and version of the types in this package.
var GroupVersion = schema.GroupVersion{Group: "kwok.x-k8s.io", Version: "v1alpha1"}
