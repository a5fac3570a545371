package github

import (
	"bytes"
	"cmp"
	"crypto/rsa"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/text/encoding/unicode"
)

const redacted = "[redacted]"

// Credentials are a user of a proxy, a token or an App's installation, in that order of precedence. Printing or logging
// them shows no secret.
type Credentials struct {
	Username, Password    string `json:"-"`
	Token                 string `json:"-"`
	AppID, InstallationID int64
	// PrivateKey is the App's, in PEM.
	PrivateKey []byte `json:"-"`
}

// Format implements fmt.Formatter.
func (Credentials) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// IsZero reports whether no field is set.
func (c Credentials) IsZero() bool {
	return !c.isBasic() && c.Token == "" && c.AppID == 0 && c.InstallationID == 0 && len(c.PrivateKey) == 0
}

func (c Credentials) isBasic() bool { return c.Username != "" && c.Password != "" }

// CredentialsFromSecret reads github_token, or else github_app_id, github_app_installation_id and
// github_app_private_key. Its errors are ErrBadCredentials.
func CredentialsFromSecret(data map[string][]byte) (Credentials, error) {
	value := func(key string) []byte {
		text, _ := unicode.UTF8BOM.NewDecoder().Bytes(data[key]) // it replaces bad bytes, and never fails
		return bytes.TrimSpace(text)
	}
	if token := value("github_token"); len(token) > 0 {
		return Credentials{Token: string(token)}, nil
	}
	id := func(key string) (int64, error) {
		n, err := strconv.ParseInt(string(value(key)), 10, 64)
		if err != nil || n <= 0 {
			return 0, fmt.Errorf("%w: there is no github_token, and %s is not a positive number", ErrBadCredentials, key)
		}
		return n, nil
	}
	app, appErr := id("github_app_id")
	installation, installationErr := id("github_app_installation_id")
	if err := cmp.Or(appErr, installationErr); err != nil {
		return Credentials{}, err
	}
	key := value("github_app_private_key")
	if len(key) == 0 {
		return Credentials{}, fmt.Errorf("%w: there is no github_token, and no github_app_private_key", ErrBadCredentials)
	}
	return Credentials{AppID: app, InstallationID: installation, PrivateKey: key}, nil
}

// usable leaves out what would be ignored, so that equal credentials look equal.
func (c Credentials) usable() Credentials {
	if c.isBasic() {
		return Credentials{Username: c.Username, Password: c.Password}
	}
	if token := strings.TrimSpace(c.Token); token != "" {
		return Credentials{Token: token}
	}
	c.Token = ""
	return c
}

// check returns the App's key, or nil for other credentials.
func (c Credentials) check() (*rsa.PrivateKey, error) {
	if strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fmt.Errorf("%w: the token holds a space, a line break or another character that no token has", ErrBadCredentials)
	}
	if c.Token != "" || c.isBasic() {
		return nil, nil
	}
	if c.AppID <= 0 || c.InstallationID <= 0 || len(c.PrivateKey) == 0 {
		return nil, fmt.Errorf("%w: give a token, or all of an App's ID, installation ID and private key", ErrBadCredentials)
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM(c.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("%w: the App's private key is not an RSA key in PEM; use the file that GitHub generated", ErrBadCredentials)
	}
	return key, nil
}
