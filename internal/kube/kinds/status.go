package kinds

import (
	"encoding/json"
	"fmt"
)

// StatusSchema is what one version of a CRD says about the status of its objects.
type StatusSchema struct {
	// Stored is false if the API server would prune a status.
	Stored      bool
	Subresource bool
	// FreeForm is set if a status may have any fields, and the schema names none.
	FreeForm bool
	// Fields holds the type of each field at the top of the status.
	Fields map[string]string
	// Columns holds the JSON path of each printer column.
	Columns []string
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

// ParseStatusSchema reads the JSON of one element of a CRD's spec.versions.
func ParseStatusSchema(version []byte) (*StatusSchema, error) {
	var v crdVersion
	if err := json.Unmarshal(version, &v); err != nil {
		return nil, fmt.Errorf("reading a version of a CRD: %w", err)
	}
	root := v.Schema.Root
	status := root.Properties.Status
	schema := &StatusSchema{Subresource: v.Subresources.Status != nil, FreeForm: root.FreeForm, Fields: map[string]string{}}
	schema.Stored = schema.Subresource || status != nil || root.FreeForm
	for _, column := range v.Columns {
		schema.Columns = append(schema.Columns, column.Path)
	}
	if status != nil {
		schema.FreeForm = status.FreeForm && len(status.Properties) == 0
		for key, property := range status.Properties {
			schema.Fields[key] = property.Type
		}
	}
	return schema, nil
}
