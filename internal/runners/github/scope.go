package github

import (
	"fmt"
	"net/url"
	"strings"
)

// Scope is where runners register. Exactly one field is set; Repository is owner/name.
type Scope struct {
	Enterprise   string `json:"enterprise,omitempty"`
	Organization string `json:"organization,omitempty"`
	Repository   string `json:"repository,omitempty"`
}

// String returns, for example, "repository acme/app".
func (s Scope) String() string {
	switch {
	case s.Repository != "":
		return "repository " + s.Repository
	case s.Organization != "":
		return "organization " + s.Organization
	case s.Enterprise != "":
		return "enterprise " + s.Enterprise
	}
	return "no scope"
}

// Folded returns the scope in lower case, for comparison: GitHub ignores the case of these names.
func (s Scope) Folded() Scope {
	return Scope{strings.ToLower(s.Enterprise), strings.ToLower(s.Organization), strings.ToLower(s.Repository)}
}

// Validate returns an ErrNotFound for a scope that cannot exist.
func (s Scope) Validate() error {
	_, err := s.path()
	return err
}

// path is the scope's place in the API. No name can lead out of it.
func (s Scope) path() (string, error) {
	var path string
	var names []string
	switch s {
	case Scope{Repository: s.Repository}:
		owner, name, _ := strings.Cut(s.Repository, "/")
		path = "repos"
		names = []string{owner, name}
	case Scope{Organization: s.Organization}:
		path = "orgs"
		names = []string{s.Organization}
	case Scope{Enterprise: s.Enterprise}:
		path = "enterprises"
		names = []string{s.Enterprise}
	default:
		return "", fmt.Errorf("%w: set exactly one of enterprise, organization and repository", ErrNotFound)
	}
	for _, name := range names {
		if name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
			return "", fmt.Errorf("%w: a repository is OWNER/NAME, and an organization or enterprise is one name", ErrNotFound)
		}
		path += "/" + url.PathEscape(name)
	}
	return path, nil
}
