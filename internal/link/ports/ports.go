// Package ports reads the port-forwards that a user asks for, and chooses a pod for each.
package ports

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

// Forward joins a local port to one of a pod or a Service.
type Forward struct {
	Host  string `json:"host,omitempty"`
	Local int32  `json:"local_port"`
	// Remote is zero if the user named only one port.
	Remote int32 `json:"container_port,omitempty"`
	// Name is that of the link on the row.
	Name string `json:"name,omitempty"`
}

// URL is the link that a row shows for the forward.
func (f Forward) URL() string {
	return "http://" + net.JoinHostPort(cmp.Or(f.Host, "localhost"), fmt.Sprint(f.Local)) + "/"
}

// Forwards is read from one value or a list of them: 8080, "8080", "8080:80", "host:8080:80", or the fields of a Forward.
type Forwards []Forward

// UnmarshalJSON implements json.Unmarshaler.
func (all *Forwards) UnmarshalJSON(data []byte) error {
	var values []json.RawMessage
	if json.Unmarshal(data, &values) != nil {
		values = []json.RawMessage{data}
	}
	for _, value := range values {
		forward, valid := parse(value)
		if !valid {
			return fmt.Errorf("%s is not a port-forward; write 8080, '8080:80' or 'localhost:8080:80'", value)
		}
		*all = append(*all, forward)
	}
	return nil
}

func parse(value json.RawMessage) (f Forward, valid bool) {
	if json.Unmarshal(value, &f) == nil {
		return f, isPort(f.Local) && (f.Remote == 0 || isPort(f.Remote))
	}
	parts := strings.Split(strings.Trim(string(value), `"`), ":")
	if len(parts) == 3 {
		f.Host, parts = parts[0], parts[1:]
	}
	f.Local = number(parts[0])
	if len(parts) == 2 {
		f.Remote = number(parts[1])
	}
	return f, isPort(f.Local) && (len(parts) == 1 || isPort(f.Remote))
}

// number is zero for text that is no port.
func number(text string) int32 {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int32(port)
}

func isPort(port int32) bool { return port > 0 && port < 1<<16 }

// CheckDistinct refuses two forwards from one local port.
func (all Forwards) CheckDistinct() error {
	for i, f := range all {
		if slices.ContainsFunc(all[:i], func(other Forward) bool { return other.URL() == f.URL() }) {
			return fmt.Errorf("local port %d is used twice; change one", f.Local)
		}
	}
	return nil
}
