package kubelet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/rules"
)

const (
	// maxFileLine bounds one line of a log file. Container runtimes cut theirs at 16 KiB.
	maxFileLine = 1 << 20
	// followInterval is how often a followed file is read again. File events do not cross every kind of mount.
	followInterval = 200 * time.Millisecond
)

// logFile reads a file in the CRI format, "TIME STREAM TAG TEXT", as it grows.
type logFile struct {
	file   *os.File
	reader *bufio.Reader
	// offset and number are those of the end of the last whole line.
	offset int64
	number int
}

type fileLine struct {
	at     time.Time
	stream string
	// text ends in a newline unless the next line continues it.
	text []byte
}

func (f *logFile) seek(offset int64, number int) error {
	f.offset, f.number = offset, number
	f.reader.Reset(f.file)
	_, err := f.file.Seek(offset, io.SeekStart)
	return err
}

// next returns io.EOF at the end. A last line without a newline counts only if the file is taken as finished.
func (f *logFile) next(finished bool) (fileLine, error) {
	for {
		raw, err := f.reader.ReadSlice('\n')
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			return fileLine{}, fmt.Errorf("%s:%d: the line is longer than %d MiB", f.file.Name(), f.number+1, maxFileLine>>20)
		case err != nil && (!finished || len(raw) == 0):
			return fileLine{}, errors.Join(err, f.seek(f.offset, f.number))
		}
		f.offset += int64(len(raw))
		f.number++
		stamp, rest, hasRest := bytes.Cut(bytes.TrimRight(raw, "\r\n"), []byte(" "))
		// A byte order mark may precede the time. The rest is not decoded, since a log may hold any bytes.
		stamp, _ = unicode.UTF8BOM.NewDecoder().Bytes(stamp) // replaces what is invalid, and so never fails
		if len(stamp) > 0 || hasRest {
			return f.parse(stamp, rest)
		}
	}
}

func (f *logFile) parse(stamp, rest []byte) (fileLine, error) {
	parts := append(bytes.SplitN(rest, []byte(" "), 3), nil, nil)
	at, err := time.Parse(time.RFC3339Nano, string(stamp))
	stream, tag := string(parts[0]), parts[1]
	if err != nil || stream != "stdout" && stream != "stderr" || len(tag) == 0 {
		return fileLine{}, fmt.Errorf(`%s:%d: not a CRI log line; write it as "2030-01-01T00:00:00Z stdout F text"`, f.file.Name(), f.number)
	}
	text := bytes.Clone(parts[2])
	if tag[0] != 'P' {
		text = append(text, '\n')
	}
	return fileLine{at, stream, text}, nil
}

// count checks the whole file, so that a bad one is refused before any of it is sent, and returns how many lines it has.
func (f *logFile) count(finished bool) (lines int, err error) {
	for {
		line, err := f.next(finished)
		if errors.Is(err, io.EOF) {
			return lines, f.seek(0, 0)
		} else if err != nil {
			return 0, err
		}
		if bytes.HasSuffix(line.text, []byte("\n")) {
			lines++
		}
	}
}

func openLogFile(source rules.File) (*logFile, error) {
	file, err := source.Open()
	if err != nil {
		return nil, err
	}
	return &logFile{file: file, reader: bufio.NewReaderSize(file, maxFileLine)}, nil
}

// serveFile answers with a Logs rule's file. Following ends with the container.
func (s Server) serveFile(w http.ResponseWriter, r *http.Request, source rules.File, pod types.UID, options logOptions) {
	follow := options.follow && !options.previous
	file, err := openLogFile(source)
	skip := 0
	if err == nil {
		defer file.file.Close()
		skip, err = file.count(!follow)
		skip -= options.tailLines
	}
	if err != nil {
		http.Error(w, "reading the file of a Logs rule: "+err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for continued := false; options.limitBytes > 0; {
		line, err := file.next(!follow)
		switch {
		case errors.Is(err, io.EOF) && follow:
			_ = http.NewResponseController(w).Flush()
			select {
			case <-r.Context().Done():
				return
			case <-time.After(followInterval):
			}
			if info, err := file.file.Stat(); err == nil && info.Size() < file.offset {
				_ = file.seek(0, 0)
			}
			current := s.History.view(pod, r.PathValue("container"))
			follow = !current.ended && current.version != ""
			continue
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			_, _ = fmt.Fprintln(w, "[simulated]", err)
			return
		}
		text, wanted := line.text, skip <= 0 && options.wants(line.stream, line.at)
		if options.timestamps && !continued {
			text = append(append(line.at.UTC().AppendFormat(nil, timestampFormat), ' '), text...)
		}
		continued = !bytes.HasSuffix(text, []byte("\n"))
		if !continued {
			skip = max(skip-1, 0)
		}
		if wanted {
			written, err := w.Write(text[:min(len(text), options.limitBytes)])
			options.limitBytes -= written
			if err != nil {
				return
			}
		}
	}
}
