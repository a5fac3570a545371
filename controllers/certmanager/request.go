package certmanager

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	defaultLife, shortestLife = 90 * 24 * time.Hour, time.Hour
	// clockSkew is how far a certificate is dated back.
	clockSkew = time.Minute
)

// request is the part of a Certificate's spec whose change needs a new one.
type request struct {
	IssuerRef struct {
		Group string `json:"group"`
		Kind  string `json:"kind"`
		Name  string `json:"name"`
	} `json:"issuerRef"`
	CommonName string `json:"commonName"`
	Subject    struct {
		Organizations       []string `json:"organizations"`
		OrganizationalUnits []string `json:"organizationalUnits"`
		Countries           []string `json:"countries"`
	} `json:"subject"`
	DNSNames       []string        `json:"dnsNames"`
	IPAddresses    []net.IP        `json:"ipAddresses"`
	URIs           []string        `json:"uris"`
	EmailAddresses []string        `json:"emailAddresses"`
	IsCA           bool            `json:"isCA"`
	Usages         []string        `json:"usages"`
	Duration       metav1.Duration `json:"duration"`
	PrivateKey     struct {
		Algorithm string `json:"algorithm"`
		Size      int    `json:"size"`
		Encoding  string `json:"encoding"`
	} `json:"privateKey"`
}

func (r request) life() time.Duration { return cmp.Or(r.Duration.Duration, defaultLife) }

func (r request) validate() error {
	if r.CommonName == "" && len(r.DNSNames)+len(r.IPAddresses)+len(r.URIs)+len(r.EmailAddresses) == 0 {
		return errors.New("its spec needs a commonName, dnsNames, ipAddresses, uris or emailAddresses")
	}
	if r.life() < shortestLife {
		return fmt.Errorf("its duration has to be %s at least", shortestLife)
	}
	return nil
}

// issue returns a Secret's data. Without a signer, the certificate signs itself.
func (r request) issue(signer *authority, now time.Time) (map[string][]byte, error) {
	key, keyErr := r.newKey()
	template, templateErr := r.template(now)
	if err := errors.Join(keyErr, templateErr); err != nil {
		return nil, err
	}
	parent, signingKey := template, crypto.PrivateKey(key)
	if signer != nil {
		parent, signingKey = signer.Leaf, signer.PrivateKey
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signingKey)
	if err != nil {
		return nil, err
	}
	keyText, err := r.encodeKey(key)
	data := map[string][]byte{corev1.TLSPrivateKeyKey: keyText, corev1.TLSCertKey: encodeCertificate(signed), authorityKey: encodeCertificate(signed)}
	if signer != nil {
		data[corev1.TLSCertKey] = append(data[corev1.TLSCertKey], signer.chain...)
		data[authorityKey] = signer.root
	}
	return data, err
}

var extendedUsages = map[string]x509.ExtKeyUsage{
	"any": x509.ExtKeyUsageAny, "server auth": x509.ExtKeyUsageServerAuth, "client auth": x509.ExtKeyUsageClientAuth,
	"code signing": x509.ExtKeyUsageCodeSigning, "email protection": x509.ExtKeyUsageEmailProtection,
}

func (r request) template(now time.Time) (*x509.Certificate, error) {
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: r.CommonName, Organization: r.Subject.Organizations, OrganizationalUnit: r.Subject.OrganizationalUnits, Country: r.Subject.Countries},
		DNSNames: r.DNSNames, IPAddresses: r.IPAddresses, EmailAddresses: r.EmailAddresses,
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(r.life()),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment, IsCA: r.IsCA, BasicConstraintsValid: true,
	}
	if r.IsCA {
		template.KeyUsage |= x509.KeyUsageCertSign
	}
	for _, name := range r.Usages {
		if usage, isExtended := extendedUsages[name]; isExtended {
			template.ExtKeyUsage = append(template.ExtKeyUsage, usage)
		}
	}
	for _, text := range r.URIs {
		uri, err := url.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("uris: %w", err)
		}
		template.URIs = append(template.URIs, uri)
	}
	return template, nil
}

var curves = map[int]elliptic.Curve{0: elliptic.P256(), 256: elliptic.P256(), 384: elliptic.P384(), 521: elliptic.P521()}

func (r request) newKey() (crypto.Signer, error) {
	algorithm, size := cmp.Or(r.PrivateKey.Algorithm, "RSA"), r.PrivateKey.Size
	switch {
	case algorithm == "RSA" && slices.Contains([]int{0, 2048, 3072, 4096, 8192}, size):
		return rsa.GenerateKey(rand.Reader, cmp.Or(size, 2048))
	case algorithm == "ECDSA" && curves[size] != nil:
		return ecdsa.GenerateKey(curves[size], rand.Reader)
	case algorithm == "Ed25519":
		_, key, err := ed25519.GenerateKey(rand.Reader)
		return key, err
	}
	return nil, fmt.Errorf("privateKey: there is no %s key of size %d; use RSA with 2048 or 4096, ECDSA with 256 or 384, or Ed25519", algorithm, size)
}

func (r request) encodeKey(key crypto.Signer) ([]byte, error) {
	block := &pem.Block{}
	var err error
	rsaKey, isRSA := key.(*rsa.PrivateKey)
	ecdsaKey, isECDSA := key.(*ecdsa.PrivateKey)
	switch {
	case r.PrivateKey.Encoding == "PKCS8", !isRSA && !isECDSA:
		block.Type = "PRIVATE KEY"
		block.Bytes, err = x509.MarshalPKCS8PrivateKey(key)
	case isRSA:
		block.Type = "RSA PRIVATE KEY"
		block.Bytes = x509.MarshalPKCS1PrivateKey(rsaKey)
	default:
		block.Type = "EC PRIVATE KEY"
		block.Bytes, err = x509.MarshalECPrivateKey(ecdsaKey)
	}
	return pem.EncodeToMemory(block), err
}

func encodeCertificate(signed []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
}
