package serve

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/serve/pyroscopetest"
	"github.com/kprof/kprof/test/harness"
)

// receiver stands in for Pyroscope. While its mood is set, that answers in its place.
type receiver struct {
	*httptest.Server
	mood atomic.Pointer[http.HandlerFunc]

	store  pyroscopetest.Server
	header atomic.Value
}

func unstartedReceiver(t *testing.T) *receiver {
	r := &receiver{}
	r.Server = httptest.NewUnstartedServer(r)
	t.Cleanup(r.Close)
	return r
}

func newReceiver(t *testing.T) *receiver {
	r := unstartedReceiver(t)
	r.Start()
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if mood := r.mood.Load(); mood != nil {
		_, _ = io.Copy(io.Discard, request.Body)
		(*mood)(w, request)
		return
	}
	r.header.Store(request.Header)
	r.store.ServeHTTP(w, request)
}

func (r *receiver) setMood(mood http.HandlerFunc) { r.mood.Store(&mood) }

func (r *receiver) total() float64 {
	return float64(r.store.Totals("samples", "service_name")["kprof"])
}

func TestBadReceiverNeverStallsSampling(t *testing.T) {
	t.Parallel()
	const failures, queued = `kprof_export_failures_total{destination="pyroscope"}`, `kprof_export_queued_windows{destination="pyroscope"}`
	pyroscope := unstartedReceiver(t)
	address := pyroscope.Listener.Addr().String()
	pyroscope.Listener.Close()
	s := watch(t, "--dir", "profiles", "--pyroscope", "http://"+address)
	timer := harness.StartTimer(t, 499)
	s.awaitMetric(failures, 1)

	// It comes up, fails in two ways, and then hangs until it is released.
	var attempts atomic.Int32
	release := make(chan struct{})
	pyroscope.setMood(func(w http.ResponseWriter, r *http.Request) {
		switch attempts.Add(1) {
		case 1:
			w.WriteHeader(http.StatusInternalServerError)
		case 2:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			select {
			case <-release:
			case <-r.Context().Done():
			}
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	var err error
	pyroscope.Listener, err = net.Listen("tcp", address)
	harness.Must(t, err)
	pyroscope.Start()
	harness.Eventually(t, "a third attempt", func() bool { return attempts.Load() >= 3 })
	s.awaitMetric(queued, s.metric(queued)+2)
	pyroscope.mood.Store(nil)
	close(release)
	s.awaitMetric(failures, 4)

	// The count of lost samples may hold a late timer's ticks, which no receiver causes.
	if dropped := s.metric("kprof_export_dropped_windows_total"); dropped != 0 || strings.Contains(s.Err.String(), "fell behind") {
		t.Errorf("%v windows were dropped, and kprof said:\n%s", dropped, &s.Err)
	}
	promtool := exec.Command(testenv.Tool(t, "promtool"), "check", "metrics")
	promtool.Stdin, promtool.Stderr = strings.NewReader(string(s.get("/metrics"))), t.Output()
	harness.Must(t, promtool.Run())
	s.stop()
	windows, total := s.kept()
	if total == 0 || pyroscope.total() != total {
		t.Fatalf("%v samples were kept and %v pushed", total, pyroscope.total())
	}
	// The timer began during the first window.
	_, start := windows[0].Span()
	_, end := windows[len(windows)-1].Span()
	ticks := timer.Ticks().Of(s.Args[slices.Index(s.Args, "-p")+1]).Between(start, end)
	harness.ExpectNear(t, "CPU time in the later windows", (total-windows[0].Total())/499, ticks.Seconds(), 0.15)
	harness.ExpectText(t, s.Err.String(), `warning: pyroscope: .*connection refused; windows are queued until it works\n.*works again`)
}

func TestTLSAndCredentialsInBothDirections(t *testing.T) {
	t.Parallel()
	pyroscope := unstartedReceiver(t)
	pyroscope.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	pyroscope.StartTLS()
	dir := t.TempDir()
	file := func(name string, contents []byte) string {
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), contents, 0o600))
		return filepath.Join(dir, name)
	}
	private, err := x509.MarshalPKCS8PrivateKey(pyroscope.TLS.Certificates[0].PrivateKey)
	harness.Must(t, err)
	cert := file("cert", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pyroscope.Certificate().Raw}))
	key := file("key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	const token = "a-token-of-some-length"
	s := watch(t, "--tls-cert", cert, "--tls-key", key, "--token-file", file("token", []byte(token+"\n")),
		"--pyroscope", pyroscope.URL, "--ca-file", cert, "--client-cert", cert, "--client-key", key,
		"--pyroscope-auth-file", file("auth", []byte("Bearer hunter2\n")), "--tenant", "team-a")

	for user, want := range map[string]int{"": 401, "me:wrong@": 401, "me:" + token + "@": 200} {
		response, err := pyroscope.Client().Get(strings.Replace(s.url, "https://", "https://"+user, 1) + "/metrics")
		harness.Must(t, err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%q: status %d, want %d", user, response.StatusCode, want)
		}
	}
	harness.Eventually(t, "a push", func() bool { return pyroscope.total() > 0 })
	s.stop()
	if header := pyroscope.header.Load().(http.Header); header.Get("Authorization") != "Bearer hunter2" || header.Get("X-Scope-OrgID") != "team-a" {
		t.Errorf("pushed with %v", header)
	}
	if log := s.Err.String(); strings.Contains(log, "hunter2") || strings.Contains(log, token) {
		t.Error("the log shows credentials")
	}
}
