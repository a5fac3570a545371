// Package crd embeds the generated CustomResourceDefinitions of the API groups under apis/.
package crd

import "embed"

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 crd:allowDangerousTypes=true paths=../../apis/kwok/... output:crd:dir=.
//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 crd paths=../../apis/readiness/... output:crd:dir=.
//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 crd paths=../../apis/workloads/... output:crd:dir=.

// These hold pod specs, whose descriptions would make a CRD too large for client-side apply.
//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 crd:maxDescLen=0,generateEmbeddedObjectMeta=true paths=../../apis/actions/... output:crd:dir=.

// Kwok holds the definitions of every kind of kwok.x-k8s.io, a file for each.
//
//go:embed kwok.x-k8s.io_*.yaml
var Kwok embed.FS
