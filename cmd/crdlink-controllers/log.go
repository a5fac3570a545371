package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

type logOptions struct{ format, level string }

func (o *logOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.format, "log-format", "text", "text or json")
	flags.StringVar(&o.level, "log-level", "info", "debug, info, warn, error, or a number, where -1 is debug and lower says more")
}

func (o logOptions) encoder() (zapcore.Encoder, error) {
	switch o.format {
	case "text":
		format := zap.NewDevelopmentEncoderConfig()
		format.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05")
		format.ConsoleSeparator = " "
		return zapcore.NewConsoleEncoder(format), nil
	case "json":
		format := zap.NewProductionEncoderConfig()
		format.EncodeTime = zapcore.RFC3339TimeEncoder
		return zapcore.NewJSONEncoder(format), nil
	}
	return nil, fmt.Errorf("--log-format: %q is neither text nor json", o.format)
}

func (o logOptions) lowestLevel() (zapcore.Level, error) {
	if number, err := strconv.ParseInt(o.level, 10, 8); err == nil {
		return min(zapcore.Level(number), zap.ErrorLevel), nil
	}
	level, err := zapcore.ParseLevel(o.level)
	if err != nil {
		return 0, fmt.Errorf("--log-level: %q is not debug, info, warn, error or a number from -128 to 127", o.level)
	}
	return min(level, zap.ErrorLevel), nil
}

// newLogger writes one line for each entry, and takes in the libraries' logs too.
func (o logOptions) newLogger(out io.Writer) (logr.Logger, error) {
	encoder, formatErr := o.encoder()
	level, levelErr := o.lowestLevel()
	if err := errors.Join(formatErr, levelErr); err != nil {
		return logr.Logger{}, err
	}
	core := zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(out)), level)
	log := zapr.NewLogger(zap.New(withoutCancellations{core}))
	klog.SetLogger(log)
	ctrllog.SetLogger(errorsOnly(log))
	return log, nil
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
