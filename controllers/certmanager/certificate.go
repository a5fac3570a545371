package certmanager

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	certificateAnnotation = "cert-manager.io/certificate-name"
	// requestAnnotation holds a hash of what the Secret was issued for.
	requestAnnotation = "crdlink.dev/stand-in-request-v1"
)

type certificate struct {
	object
	spec certificateSpec
}

type certificateSpec struct {
	request
	SecretName     string `json:"secretName"`
	SecretTemplate struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"secretTemplate"`
	RenewBefore metav1.Duration `json:"renewBefore"`

	Keystores               json.RawMessage `json:"keystores"`
	AdditionalOutputFormats json.RawMessage `json:"additionalOutputFormats"`
	LiteralSubject          json.RawMessage `json:"literalSubject"`
	OtherNames              json.RawMessage `json:"otherNames"`
	NameConstraints         json.RawMessage `json:"nameConstraints"`
}

func (c *certificate) secretName() types.NamespacedName {
	return types.NamespacedName{Namespace: c.Metadata.Namespace, Name: c.spec.SecretName}
}

// check returns the zero outcome for a certificate that can be issued.
func (c *certificate) check() outcome {
	spec := c.spec
	missing := map[string]json.RawMessage{
		"keystores": spec.Keystores, "additionalOutputFormats": spec.AdditionalOutputFormats,
		"literalSubject": spec.LiteralSubject, "otherNames": spec.OtherNames, "nameConstraints": spec.NameConstraints,
	}
	for _, field := range slices.Sorted(maps.Keys(missing)) {
		if missing[field] != nil {
			return notSimulated(field)
		}
	}
	if err := cmp.Or(c.malformed, spec.validate()); err != nil {
		return because(reasonInvalid, "%v", err)
	}
	if spec.SecretName == "" || spec.IssuerRef.Name == "" {
		return because(reasonInvalid, "its spec needs a secretName and an issuerRef")
	}
	return outcome{}
}

func (p *pass) ensureSecret(ctx context.Context, c *certificate) (outcome, error) {
	if problem := c.check(); problem.reason != "" {
		return problem, nil
	}
	signer, verdict, err := p.authorityFor(ctx, c)
	if err != nil || !verdict.isReady() {
		return verdict, err
	}
	current, err := p.secret(ctx, c.secretName())
	if err != nil {
		return outcome{}, err
	}
	if holder := p.holderOf(current, c); holder != "" {
		return because(reasonInvalid, "Secret %s holds %s; delete it, or choose another secretName", c.spec.SecretName, holder), nil
	}
	desired := c.withMetadata(current)
	issuing := current == nil || current.Annotations[requestAnnotation] != desired.Annotations[requestAnnotation] || !p.now.Before(c.renewalOf(current))
	if issuing {
		data, err := c.spec.issue(signer, p.now)
		if err != nil {
			return because(reasonInvalid, "%v", err), nil
		}
		maps.Copy(desired.Data, data)
	}
	if err := p.writeSecret(ctx, current, desired); err != nil {
		return because(reasonPending, "cannot write Secret %s: %v", c.spec.SecretName, err), err
	}
	if issuing {
		p.log.Info("Issued", "certificate", c.String(), "secret", c.spec.SecretName)
	}
	return outcome{reasonReady, "issued by crdlink's stand-in for cert-manager", c.renewalOf(desired)}, nil
}

// holderOf says whose key would be lost if a Secret were written.
func (p *pass) holderOf(secret *corev1.Secret, c *certificate) string {
	if secret == nil || len(secret.Data[corev1.TLSPrivateKeyKey]) == 0 {
		return ""
	}
	if secret.Annotations[requestAnnotation] == "" {
		return "a key that the stand-in has not issued"
	}
	for _, other := range p.certificates {
		if other.Metadata.UID != c.Metadata.UID && other.secretName() == c.secretName() && other.Metadata.Name == secret.Annotations[certificateAnnotation] {
			return "that of Certificate " + other.Metadata.Name
		}
	}
	return ""
}

// withMetadata returns a copy of the Secret, or a new one, with all that it should have but its data.
func (c *certificate) withMetadata(current *corev1.Secret) *corev1.Secret {
	secret := current.DeepCopy()
	if secret == nil {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Metadata.Namespace, Name: c.spec.SecretName}, Type: corev1.SecretTypeTLS}
	}
	// One that the stand-in has created goes with its Certificate, so that a teardown leaves nothing.
	if current == nil || len(current.OwnerReferences) == 1 && current.OwnerReferences[0].APIVersion == c.APIVersion {
		secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: c.APIVersion, Kind: c.Kind, Name: c.Metadata.Name, UID: c.Metadata.UID}}
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range c.spec.SecretTemplate.Labels {
		metav1.SetMetaDataLabel(&secret.ObjectMeta, key, value)
	}
	for key, value := range c.spec.SecretTemplate.Annotations {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, key, value)
	}
	asked, _ := json.Marshal(c.spec.request) // plain fields
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, requestAnnotation, fmt.Sprintf("%x", sha256.Sum256(asked)))
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, certificateAnnotation, c.Metadata.Name)
	return secret
}

// renewalOf is zero for a Secret that holds no usable key.
func (c *certificate) renewalOf(secret *corev1.Secret) time.Time {
	pair, usable := keyPairIn(secret)
	if !usable {
		return time.Time{}
	}
	before := c.spec.RenewBefore.Duration
	if before <= 0 || before >= c.spec.life() {
		before = c.spec.life() / 3
	}
	return pair.Leaf.NotAfter.Add(-before)
}

func (p *pass) writeSecret(ctx context.Context, current, desired *corev1.Secret) (err error) {
	switch {
	case current == nil:
		err = p.client.Create(ctx, desired)
	case !equality.Semantic.DeepEqual(current, desired):
		err = p.client.Update(ctx, desired)
	}
	if err == nil {
		p.secrets[types.NamespacedName{Namespace: desired.Namespace, Name: desired.Name}] = desired
	}
	return err
}
