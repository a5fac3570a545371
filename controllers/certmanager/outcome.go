package certmanager

import (
	"fmt"
	"time"
)

// The reasons of the Ready condition. The extension takes the last two for failures that time cannot cure.
const (
	reasonReady        = "Ready"
	reasonPending      = "Pending"
	reasonInvalid      = "Invalid"
	reasonNotSimulated = "NotSimulated"
)

// outcome is the verdict on an issuer or a certificate.
type outcome struct {
	reason, message string
	renewAt         time.Time
}

func (o outcome) isReady() bool { return o.reason == reasonReady }

func because(reason, format string, args ...any) outcome {
	return outcome{reason: reason, message: fmt.Sprintf(format, args...)}
}

func notSimulated(what string) outcome {
	return because(reasonNotSimulated, "crdlink's stand-in for cert-manager does not have %s; use a selfSigned or ca issuer and plain PEM, or the real cert-manager", what)
}
