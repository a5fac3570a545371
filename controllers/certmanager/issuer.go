package certmanager

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// clusterNamespace is where cert-manager looks for the Secrets of a ClusterIssuer.
const clusterNamespace = "cert-manager"

const authorityKey = "ca.crt"

// issuer is an Issuer or a ClusterIssuer.
type issuer struct {
	object
	// spec has one key, the issuer's type.
	spec map[string]json.RawMessage
}

// authority signs certificates.
type authority struct {
	tls.Certificate
	// chain goes after a certificate that it has signed, and root is what verifies that. Both are PEM.
	chain, root []byte
}

// authorityOf returns nil for a self-signing issuer.
func (p *pass) authorityOf(ctx context.Context, i *issuer) (*authority, outcome, error) {
	var ca struct {
		SecretName string `json:"secretName"`
	}
	ready := because(reasonReady, "played by crdlink's stand-in for cert-manager")
	switch {
	case i.malformed != nil || len(i.spec) != 1:
		return nil, because(reasonInvalid, "its spec needs exactly one type of issuer, such as selfSigned: {}"), nil //nolint:nilerr // it is told in the status
	case i.spec["selfSigned"] != nil:
		return nil, ready, nil
	case i.spec["ca"] == nil:
		return nil, notSimulated(strings.Join(slices.Collect(maps.Keys(i.spec)), "") + " issuers"), nil
	case json.Unmarshal(i.spec["ca"], &ca) != nil || ca.SecretName == "":
		return nil, because(reasonInvalid, "spec.ca needs a secretName"), nil //nolint:nilerr // it is told in the status
	}
	name := types.NamespacedName{Namespace: cmp.Or(i.Metadata.Namespace, clusterNamespace), Name: ca.SecretName}
	secret, err := p.secret(ctx, name)
	if err != nil {
		return nil, outcome{}, err
	}
	if secret == nil {
		return nil, because(reasonPending, "waiting for Secret %s", name), nil
	}
	pair, usable := keyPairIn(secret)
	if !usable || !pair.Leaf.IsCA {
		return nil, because(reasonPending, "waiting for Secret %s to hold the certificate and key of an authority, as a Certificate with isCA gives", name), nil
	}
	signer := &authority{Certificate: pair, root: secret.Data[authorityKey]}
	if pair.Leaf.CheckSignatureFrom(pair.Leaf) != nil {
		signer.chain = secret.Data[corev1.TLSCertKey]
	}
	if len(signer.root) == 0 {
		signer.root = encodeCertificate(pair.Certificate[len(pair.Certificate)-1])
	}
	return signer, ready, nil
}

func keyPairIn(secret *corev1.Secret) (_ tls.Certificate, usable bool) {
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	return pair, err == nil
}

// authorityFor finds the issuer of a certificate.
func (p *pass) authorityFor(ctx context.Context, c *certificate) (*authority, outcome, error) {
	ref := c.spec.IssuerRef
	kind := cmp.Or(ref.Kind, issuerKind)
	if cmp.Or(ref.Group, groupVersion.Group) != groupVersion.Group || kind != issuerKind && kind != clusterIssuerKind {
		return nil, notSimulated("issuers of the kind " + strings.TrimSuffix(kind+"."+ref.Group, ".")), nil
	}
	i := slices.IndexFunc(p.issuers, func(one issuer) bool {
		return one.Kind == kind && one.Metadata.Name == ref.Name && (kind == clusterIssuerKind || one.Metadata.Namespace == c.Metadata.Namespace)
	})
	if i < 0 {
		return nil, because(reasonPending, "waiting for %s %s", kind, ref.Name), nil
	}
	signer, verdict, err := p.authorityOf(ctx, &p.issuers[i])
	verdict.message = kind + " " + ref.Name + ": " + verdict.message
	return signer, verdict, err
}
