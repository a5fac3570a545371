package fakegithub

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

const (
	defaultPageSize = 30
	maxPageSize     = 100
)

// object is a JSON object of GitHub's.
type object map[string]any

// answer is a response, made under the lock and written outside it. A status of 0 breaks the connection.
type answer struct {
	status int
	header map[string]string
	body   []byte
}

var notFound = refuse(http.StatusNotFound, "Not Found")

func reply(status int, body any) answer {
	text, err := json.Marshal(body)
	if err != nil {
		return answer{status: http.StatusInternalServerError}
	}
	return answer{status: status, body: text}.with("Content-Type", "application/json; charset=utf-8")
}

func refuse(status int, message string) answer {
	return reply(status, object{"message": message, "documentation_url": "https://docs.github.com/rest"})
}

func (a answer) with(name, value string) answer {
	header := map[string]string{}
	maps.Copy(header, a.header)
	header[name] = value
	a.header = header
	return a
}

func (a answer) write(w http.ResponseWriter) {
	for name, value := range a.header {
		w.Header().Set(name, value)
	}
	if a.status == 0 {
		// Promising more than is sent breaks the connection in a way that no client retries unseen.
		w.Header().Set("Content-Length", strconv.Itoa(len(a.body)+1))
		a.status = http.StatusOK
	}
	w.WriteHeader(a.status)
	_, _ = w.Write(a.body)
}

// conditional gives a successful GET its ETag, or makes it a 304, which has no Link.
func (a answer) conditional(r *http.Request) answer {
	if r.Method != http.MethodGet || a.status != http.StatusOK {
		return a
	}
	etag := `W/"` + digest(string(a.body)) + `"`
	if r.Header.Get("If-None-Match") == etag {
		a = answer{status: http.StatusNotModified}
	}
	return a.with("ETag", etag).with("Cache-Control", "private, max-age=60, s-maxage=60")
}

// paged answers with the page of items that r asks for, under key.
func paged[T any](r *http.Request, key string, total int, items []T, show func(T) object) answer {
	query := r.URL.Query()
	number := func(name string, fallback int) int {
		if n, err := strconv.ParseInt(query.Get(name), 10, 24); err == nil && n > 0 {
			return int(n)
		}
		return fallback
	}
	page := number("page", 1)
	size := min(number("per_page", defaultPageSize), maxPageSize)
	shown := []object{}
	for _, item := range items[min((page-1)*size, len(items)):min(page*size, len(items))] {
		shown = append(shown, show(item))
	}
	a := reply(http.StatusOK, object{"total_count": total, key: shown})

	var links []string
	link := func(relation string, to int) {
		query.Set("page", strconv.Itoa(to))
		links = append(links, fmt.Sprintf("<http://%s%s?%s>; rel=%q", r.Host, r.URL.EscapedPath(), query.Encode(), relation))
	}
	if last := (len(items) + size - 1) / size; page < last {
		link("next", page+1)
		link("last", last)
	}
	if page > 1 {
		link("prev", page-1)
		link("first", 1)
	}
	if len(links) == 0 {
		return a
	}
	return a.with("Link", strings.Join(links, ", "))
}
