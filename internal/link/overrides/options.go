// Package overrides reads the exceptions that a user states for some of a row's objects.
package overrides

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/ports"
)

// Options holds the exceptions for one key or one object. What is nil or empty is not stated.
type Options struct {
	Wait            *bool          `json:"wait,omitempty"`
	Ready           *string        `json:"ready,omitempty"`
	Failed          *string        `json:"failed,omitempty"`
	CheckGeneration *bool          `json:"check_generation,omitempty"`
	Replace         *bool          `json:"replace,omitempty"`
	Validate        string         `json:"validate,omitempty"`
	PortForwards    ports.Forwards `json:"port_forwards,omitempty"`
}

// Or fills in what o does not state from other.
func (o Options) Or(other Options) Options {
	o.Wait = cmp.Or(o.Wait, other.Wait)
	o.Ready = cmp.Or(o.Ready, other.Ready)
	o.Failed = cmp.Or(o.Failed, other.Failed)
	o.CheckGeneration = cmp.Or(o.CheckGeneration, other.CheckGeneration)
	o.Replace = cmp.Or(o.Replace, other.Replace)
	o.Validate = cmp.Or(o.Validate, other.Validate)
	return o
}

// Awaited reports whether the object is judged.
func (o Options) Awaited() bool { return o.Wait == nil || *o.Wait }

// DropsUnknown reports whether fields that the schema lacks are left out.
func (o Options) DropsUnknown() bool { return o.Validate == "warn" }

// Set holds the options of each key.
type Set map[string]Options

// Parse reads a set from JSON, and says what is wrong in a user's terms.
func Parse(text []byte) (Set, error) {
	var keys map[string]map[string]json.RawMessage
	if json.Unmarshal(text, &keys) != nil {
		return nil, errors.New("expected a dict of dicts, as in {'job/restore': {'wait': False}}")
	}
	set := Set{}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		var options Options
		for _, name := range slices.Sorted(maps.Keys(keys[key])) {
			if err := options.parse(name, keys[key][name]); err != nil {
				return nil, fmt.Errorf("%q: %w", key, err)
			}
		}
		set[key] = options
	}
	return set, nil
}

func (o *Options) parse(name string, value json.RawMessage) error {
	read := func(into any, expected string) error {
		if json.Unmarshal(value, into) != nil {
			return fmt.Errorf("%s: expected %s", name, expected)
		}
		return nil
	}
	const boolean, expression = "True or False", "a jq expression in a string"
	switch name {
	case "wait":
		return read(&o.Wait, boolean)
	case "ready":
		return read(&o.Ready, expression)
	case "failed":
		return read(&o.Failed, expression)
	case "check_generation":
		return read(&o.CheckGeneration, boolean)
	case "replace":
		return read(&o.Replace, boolean)
	case "validate":
		if json.Unmarshal(value, &o.Validate) != nil || o.Validate != "strict" && o.Validate != "warn" {
			return errors.New("validate: expected 'strict' or 'warn'")
		}
		return nil
	case "port_forwards":
		if err := json.Unmarshal(value, &o.PortForwards); err != nil {
			return fmt.Errorf("port_forwards: %w", err)
		}
		return nil
	}
	return fmt.Errorf("there is no option %q; use wait, ready, failed, check_generation, replace, validate or port_forwards", name)
}

// KeyOf returns the key that names one object.
func KeyOf(ref manifest.Ref) string { return strings.ToLower(ref.Kind) + "/" + ref.Name }

// InStarlark words an option as a Tiltfile has it. value is Starlark.
func InStarlark(ref manifest.Ref, option, value string) string {
	return fmt.Sprintf("overrides={'%s': {'%s': %s}}", KeyOf(ref), option, value)
}

// AsFlag is InStarlark for the command line.
func AsFlag(ref manifest.Ref, option, value string) string {
	return fmt.Sprintf("--overrides '{%s: {%s: %s}}'", KeyOf(ref), option, strings.ToLower(strings.Trim(value, "'")))
}
