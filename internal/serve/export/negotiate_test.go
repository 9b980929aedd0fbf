package export

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kprof/kprof/internal/serve/otlp"
	"github.com/kprof/kprof/internal/serve/pyroscopetest"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func webPage(w http.ResponseWriter) { fmt.Fprint(w, "<!doctype html><title>Parca</title>") }

func TestGRPCIsUsedWhereHTTPIsNotUnderstood(t *testing.T) {
	for name, answerHTTP := range map[string]func(http.ResponseWriter){
		"a web page": webPage,
		"415":        func(w http.ResponseWriter) { w.WriteHeader(http.StatusUnsupportedMediaType) },
		"no answer":  func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		var posts atomic.Int32
		server := &pyroscopetest.Server{Now: stackstest.Start}
		endpoint := receiver(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == otlp.GRPCPath {
				server.ServeHTTP(w, r)
				return
			}
			posts.Add(1)
			answerHTTP(w)
		})
		endpoint.URL.Path = otlp.Path
		destination := must(NewCollector(endpoint, usualLabels()))
		payload := destination.Pack(windowOf(stackstest.Stack("main", 1))())[0]
		for range 3 {
			if err := destination.Deliver(t.Context(), payload); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		if len(server.Stored()) != 3 || posts.Load() != 1 {
			t.Errorf("%s: %d of 3 profiles arrived, and HTTP was tried %d times", name, len(server.Stored()), posts.Load())
		}
	}
}

func TestAWebSiteIsNoReceiverByEitherProtocol(t *testing.T) {
	destination := must(NewCollector(receiver(t, func(w http.ResponseWriter, _ *http.Request) { webPage(w) }), usualLabels()))
	err := destination.Deliver(t.Context(), destination.Pack(windowOf(stackstest.Stack("main", 1))())[0])
	if !isRefusal(err) || !strings.Contains(err.Error(), "by HTTP or gRPC") {
		t.Errorf("got %v", err)
	}
}

func TestAnOTLPFailureIsNotRepeatedOverGRPC(t *testing.T) {
	for _, status := range []int{400, 404, 500, 503} {
		destination := must(NewCollector(receiver(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != otlp.Path {
				t.Errorf("%d was followed by a request for %s", status, r.URL.Path)
			}
			w.WriteHeader(status)
		}), usualLabels()))
		if destination.Deliver(t.Context(), destination.Pack(windowOf(stackstest.Stack("main", 1))())[0]) == nil {
			t.Errorf("%d counts as delivered", status)
		}
	}
}
