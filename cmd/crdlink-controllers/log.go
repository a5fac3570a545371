package main

import (
	"context"
	"errors"
	"io"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// newLogger writes one line for each entry, and takes in the libraries' logs too.
func newLogger(out io.Writer) logr.Logger {
	format := zap.NewDevelopmentEncoderConfig()
	format.EncodeTime, format.ConsoleSeparator = zapcore.TimeEncoderOfLayout("15:04:05"), " "
	core := zapcore.NewCore(zapcore.NewConsoleEncoder(format), zapcore.Lock(zapcore.AddSync(out)), zap.InfoLevel)
	log := zapr.NewLogger(zap.New(withoutCancellations{core}))
	klog.SetLogger(log)
	ctrllog.SetLogger(errorsOnly(log))
	return log
}

// errorsOnly is for controller-runtime, which would otherwise fill a row's log with its starting and stopping.
func errorsOnly(log logr.Logger) logr.Logger {
	return zapr.NewLogger(log.GetSink().(zapr.Underlier).GetUnderlying().WithOptions(zap.IncreaseLevel(zap.ErrorLevel)))
}

// withoutCancellations leaves out the errors that client-go logs for requests which a stop has cut short.
type withoutCancellations struct{ zapcore.Core }

func (c withoutCancellations) With(fields []zapcore.Field) zapcore.Core {
	return withoutCancellations{c.Core.With(fields)}
}

func (c withoutCancellations) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c withoutCancellations) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	for _, field := range fields {
		if err, ok := field.Interface.(error); ok && errors.Is(err, context.Canceled) {
			return nil
		}
	}
	return c.Core.Write(entry, fields)
}
