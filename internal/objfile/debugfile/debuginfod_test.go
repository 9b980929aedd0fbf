package debugfile

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// serve starts a server on loopback, and counts its requests.
func serve(t *testing.T, handler http.HandlerFunc) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func clientOf(t *testing.T, urls ...string) *Client {
	t.Setenv("DEBUGINFOD_URLS", strings.Join(urls, " "))
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	return ClientFromEnvironment(func(string) {})
}

func debugFileOf(t *testing.T, id string) []byte {
	_, path := build(t, id)
	contents, err := os.ReadFile(path)
	check(t, err)
	return contents
}

func TestNoServerGivesNoClient(t *testing.T) {
	if clientOf(t) != nil {
		t.Error("there is a client")
	}
}

func TestDownloadsAndMissesAreCached(t *testing.T) {
	contents := debugFileOf(t, testID)
	empty, _ := serve(t, http.NotFound)
	full, requests := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/buildid/"+testID+"/debuginfo" {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(contents)
	})
	finder := Finder{Servers: clientOf(t, empty, full+"/"), Warn: t.Errorf}
	for range 2 {
		if debug := finder.ByBuildID(testID); debug == nil || !bytes.Equal(debug.Bytes(), contents) {
			t.Error("the second server's file was not found")
		}
		if debug := finder.ByBuildID(otherID); debug != nil {
			t.Errorf("found %s", debug.Name)
		}
	}
	if got := requests.Load(); got != 2 {
		t.Errorf("%d requests for two IDs", got)
	}
}

func TestFailingServers(t *testing.T) {
	contents, other := debugFileOf(t, testID), debugFileOf(t, otherID)
	for want, handler := range map[string]http.HandlerFunc{
		"it answered 500":       func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"not the one asked for": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(other) },
		"over the limit":        func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 2<<20)) },
		"no answer in":          func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(contents)))
			_, _ = w.Write(contents[:len(contents)-1])
		},
	} {
		t.Run(want, func(t *testing.T) {
			url, requests := serve(t, handler)
			t.Setenv("DEBUGINFOD_MAXSIZE", strconv.Itoa(1<<20))
			client := clientOf(t, strings.Replace(url, "//", "//user:hunter2@", 1))
			if want == "no answer in" {
				client.stall = 300 * time.Millisecond
			}
			path, err := client.Fetch(testID)
			if path != "" || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %q, %v", path, err)
			}
			if path, err := client.Fetch(otherID); path != "" || err != nil || requests.Load() > 1 {
				t.Errorf("the server was asked again: %q, %v", path, err)
			}
			if left, _ := filepath.Glob(client.cache + "/*/*"); len(left) > 0 {
				t.Errorf("the cache holds %v", left)
			}
		})
	}
}

func TestPolicyWordsAreNotServers(t *testing.T) {
	if clientOf(t, "ima:enforcing", "ima:ignore") != nil {
		t.Error("there is a client")
	}
	contents := debugFileOf(t, testID)
	url, requests := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, testID) {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(contents)
	})
	for words, wantShared := range map[string]bool{
		"ima:enforcing URL ima:ignore": false, "ima:new URL": false, "ima:enforcing ima:ignore URL": true, "URL ima:enforcing": true,
	} {
		t.Setenv("XDG_CACHE_HOME", t.TempDir())
		requests.Store(0)
		client := clientOf(t, strings.Replace(words, "URL", url, 1))
		for range 2 {
			if path, err := client.Fetch(testID); path == "" || err != nil {
				t.Errorf("%s: got %q, %v", words, path, err)
			}
			if path, err := client.Fetch(otherID); path != "" || err != nil {
				t.Errorf("%s: a miss gave %q, %v", words, path, err)
			}
		}
		shared, _ := filepath.Glob(os.Getenv("DEBUGINFOD_CACHE_PATH") + "/*/*")
		if len(shared) > 0 != wantShared || requests.Load() != 2 {
			t.Errorf("%s: after %d requests the shared cache holds %v", words, requests.Load(), shared)
		}
	}
}
