package sandbox

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// keyPair is a certificate with its key, parsed and as PEM.
type keyPair struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// issuer makes keys and certificates. It keeps its first error, and makes empty ones after it.
type issuer struct {
	err error
}

func (i *issuer) authority(name string) keyPair {
	return i.sign(nil, &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})
}

// server takes more names and addresses than those of loopback.
func (i *issuer) server(ca keyPair, name string, hosts ...string) keyPair {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range append([]string{"localhost", loopback}, hosts...) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return i.sign(&ca, template)
}

func (i *issuer) client(ca keyPair, user string, groups ...string) keyPair {
	return i.sign(&ca, &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// key makes a P-256 key, which takes microseconds where RSA takes a tenth of a second.
func (i *issuer) key() (pair keyPair) {
	if i.err != nil {
		return pair
	}
	pair.key, i.err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if i.err != nil {
		return pair
	}
	var der []byte
	der, i.err = x509.MarshalECPrivateKey(pair.key)
	pair.keyPEM = pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
	return pair
}

// sign issues template for a new key, signed by that key itself if ca is nil.
func (i *issuer) sign(ca *keyPair, template *x509.Certificate) keyPair {
	pair := i.key()
	if i.err != nil {
		return pair
	}
	if ca == nil {
		ca = &keyPair{cert: template, key: pair.key}
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().AddDate(1, 0, 0)
	var der []byte
	der, i.err = x509.CreateCertificate(rand.Reader, template, ca.cert, pair.key.Public(), ca.key)
	if i.err != nil {
		return pair
	}
	pair.certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	pair.cert, i.err = x509.ParseCertificate(der)
	return pair
}

func (p keyPair) bundle() []byte {
	return append(append([]byte{}, p.certPEM...), p.keyPEM...)
}

func (p keyPair) forTLS() tls.Certificate {
	return tls.Certificate{Certificate: [][]byte{p.cert.Raw}, PrivateKey: p.key, Leaf: p.cert}
}

func (p keyPair) pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(p.cert)
	return pool
}
