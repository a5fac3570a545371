package readiness

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Contract is what one version of a CRD says about the status of its objects.
type Contract struct {
	// possible is false if the API server would not even store a status.
	possible bool
	// expected is true if the status is where readiness shows.
	expected bool
	// shown is true if a printer column says so, which its authors would not do of a status that never comes.
	shown bool
}

// crdVersion decodes only the top of a schema, which can run to a megabyte.
type crdVersion struct {
	Subresources struct {
		Status *struct{} `json:"status"`
	} `json:"subresources"`
	Columns []struct {
		Path string `json:"jsonPath"`
	} `json:"additionalPrinterColumns"`
	Schema struct {
		Root struct {
			FreeForm   bool `json:"x-kubernetes-preserve-unknown-fields"`
			Properties struct {
				Status *struct {
					FreeForm   bool `json:"x-kubernetes-preserve-unknown-fields"`
					Properties map[string]struct {
						Type string `json:"type"`
					} `json:"properties"`
				} `json:"status"`
			} `json:"properties"`
		} `json:"openAPIV3Schema"`
	} `json:"schema"`
}

// ParseContract reads the JSON of one element of a CRD's spec.versions.
func ParseContract(version []byte) (*Contract, error) {
	var v crdVersion
	if err := json.Unmarshal(version, &v); err != nil {
		return nil, fmt.Errorf("reading a version of a CRD: %w", err)
	}
	subresource, root := v.Subresources.Status != nil, v.Schema.Root
	status := root.Properties.Status
	c := &Contract{possible: subresource || status != nil || root.FreeForm}
	for _, column := range v.Columns {
		c.shown = c.shown || c.possible && showsReadiness(column.Path)
	}
	c.expected = c.shown
	freeForm := root.FreeForm
	if status != nil {
		freeForm = status.FreeForm && len(status.Properties) == 0
		for key, property := range status.Properties {
			c.expected = c.expected || carriesReadiness(key, property.Type)
		}
	}
	c.expected = c.expected || subresource && freeForm
	return c, nil
}

// showsReadiness reports whether a printer column selects a positive condition, a phase or a ready flag.
func showsReadiness(path string) bool {
	path, inStatus := strings.CutPrefix(strings.TrimPrefix(path, "$"), ".status")
	if !inStatus {
		return false
	}
	if _, filter, filtered := strings.Cut(path, "=="); filtered {
		kind, _, _ := strings.Cut(filter, ")")
		return classOfType(kind) == good
	}
	key := path[strings.LastIndex(path, ".")+1:]
	return isPhaseKey(key) || isReadyKey(key)
}

func carriesReadiness(key, schemaType string) bool {
	measure, subject := countKey(key)
	isCount := schemaType == "integer" && (upWords.Has(measure) || updatedWords.Has(measure) || subject == "replicas")
	return key == "conditions" || key == "observedGeneration" || isReadyKey(key) || isCount || isPhaseKey(key) && schemaType != "array"
}

const (
	noStatusYet      = "no controller has written a status yet (is its operator running?)"
	readyOnceApplied = "applied; this kind has no readiness signal"
)

// withoutStatus judges an object whose status is empty.
func (c *Contract) withoutStatus() Result {
	switch {
	case c == nil:
		return verdict(Unknown, "no status, and no CRD at hand to tell whether one will come; "+settleIt)
	case !c.possible:
		return verdict(Ready, "applied; this kind has no status")
	case c.expected:
		return verdict(Waiting, noStatusYet)
	}
	return Result{Verdict: Ready, Message: readyOnceApplied, Silent: true}
}
