package fakegithub

import (
	"errors"
	"slices"
	"strings"
)

const defaultGroup = "Default"

// Group is an organization's runner group. Default always exists, and so does any group that a runner has named.
type Group struct {
	Organization string `json:"organization"`
	Name         string `json:"name"`
	// Repositories are the bare names of those that may use it. With none, all may.
	Repositories []string `json:"repositories,omitempty"`
}

func (g Group) admits(repository string) bool {
	return len(g.Repositories) == 0 || containsFold(g.Repositories, repository)
}

// SetGroup adds or replaces a group.
func (s *Server) SetGroup(group Group) error {
	if group.Organization == "" || group.Name == "" {
		return errors.New("a group needs an organization and a name")
	}
	s.mu.Lock()
	defer s.unlock()
	group.Repositories = slices.Clone(group.Repositories)
	if old := s.group(group.Organization, group.Name); old != nil {
		*old = group
	} else {
		s.state.Groups = append(s.state.Groups, group)
	}
	s.record("group %s set in organization %s", group.Name, group.Organization)
	return nil
}

func (s *Server) group(organization, name string) *Group {
	for i, g := range s.state.Groups {
		if strings.EqualFold(g.Organization, organization) && strings.EqualFold(g.Name, name) {
			return &s.state.Groups[i]
		}
	}
	return nil
}

func (s *Server) groups(organization string) []Group {
	var groups []Group
	if s.group(organization, defaultGroup) == nil {
		groups = append(groups, Group{Organization: organization, Name: defaultGroup})
	}
	for _, g := range s.state.Groups {
		if strings.EqualFold(g.Organization, organization) {
			groups = append(groups, g)
		}
	}
	return groups
}

func containsFold(list []string, text string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, text) })
}
