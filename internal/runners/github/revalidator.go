package github

import (
	"bytes"
	"io"
	"net/http"

	"k8s.io/utils/lru"
)

// maxStoredPages holds the jobs of the 2,000 runs that GitHub lists at most, twice over.
const maxStoredPages = 4096

// revalidator asks GitHub whether a page has changed. A 304 costs no quota, and is returned as the stored 200.
type revalidator struct {
	next  http.RoundTripper
	pages *lru.Cache
}

type storedPage struct {
	etag, link string
	body       []byte
}

func newRevalidator(next http.RoundTripper) *revalidator {
	return &revalidator{next: next, pages: lru.New(maxStoredPages)}
}

func (r *revalidator) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return r.next.RoundTrip(request)
	}
	key := request.URL.String()
	found, _ := r.pages.Get(key)
	stored, known := found.(storedPage)
	if known {
		request = request.Clone(request.Context())
		request.Header.Set("If-None-Match", stored.etag)
	}
	response, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	switch etag := response.Header.Get("ETag"); {
	case response.StatusCode == http.StatusNotModified && known:
		_ = response.Body.Close()
		response.StatusCode, response.Status = http.StatusOK, "200 OK"
		response.Header.Set("Link", stored.link)
	case response.StatusCode == http.StatusOK && etag != "":
		defer response.Body.Close()
		stored = storedPage{etag: etag, link: response.Header.Get("Link")}
		stored.body, err = io.ReadAll(response.Body)
		if err != nil {
			return nil, err
		}
		r.pages.Add(key, stored)
	default:
		return response, nil
	}
	response.Body = io.NopCloser(bytes.NewReader(stored.body))
	response.ContentLength = int64(len(stored.body))
	return response, nil
}
