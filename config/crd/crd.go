// Package crd embeds the generated CustomResourceDefinitions of the API groups under apis/.
package crd

import _ "embed"

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 crd paths=../../apis/... output:crd:dir=.

// Stages is the CustomResourceDefinition of kwok.x-k8s.io Stages, as YAML.
//
//go:embed kwok.x-k8s.io_stages.yaml
var Stages []byte
