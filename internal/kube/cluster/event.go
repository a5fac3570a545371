package cluster

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/watch"
)

var errNotAnEvent = errors.New("the server sent something other than a watch event")

// eventReader splits a watch into events. A json.Decoder takes about twice as long: see BenchmarkReadEvent.
type eventReader struct {
	stream *bufio.Reader
	buffer []byte
}

// maxKeptBuffer stops one large event from costing memory for as long as its watch lasts.
const maxKeptBuffer = 64 << 10

func newEventReader(stream io.Reader) *eventReader {
	return &eventReader{stream: bufio.NewReader(stream)}
}

func (r *eventReader) next() (watch.EventType, Item, error) {
	data, err := r.readObject()
	if err != nil {
		return "", Item{}, err
	}
	if !gjson.ValidBytes(data) {
		return "", Item{}, errNotAnEvent
	}
	var item Item
	err = item.decode(gjson.GetBytes(data, "object").Raw)
	return watch.EventType(gjson.GetBytes(data, "type").Str), item, err
}

// readObject returns the text up to the brace that closes the next object. It is valid until the next call.
func (r *eventReader) readObject() ([]byte, error) {
	if err := r.skipToBrace(); err != nil {
		return nil, err
	}
	data := r.buffer[:0]
	var position nesting
	for {
		chunk, err := r.stream.ReadSlice('}')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		data = append(data, chunk...)
		position.advance(chunk)
		if position.depth == 0 {
			break
		}
	}
	if cap(data) <= maxKeptBuffer {
		r.buffer = data
	}
	return data, nil
}

func (r *eventReader) skipToBrace() error {
	for {
		next, err := r.stream.ReadByte()
		switch {
		case err != nil:
			return err
		case next == '{':
			return r.stream.UnreadByte()
		case len(bytes.TrimSpace([]byte{next})) > 0:
			return errNotAnEvent
		}
	}
}

// nesting counts the braces that are open in JSON text, which may arrive in pieces.
type nesting struct {
	depth             int
	inString, escaped bool
}

func (n *nesting) advance(text []byte) {
	for _, char := range text {
		switch {
		case n.escaped:
			n.escaped = false
		case char == '"':
			n.inString = !n.inString
		case n.inString:
			n.escaped = char == '\\'
		case char == '{':
			n.depth++
		case char == '}':
			n.depth--
		}
	}
}
