package serve

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/recorder"
	"github.com/kprof/kprof/internal/serve/export"
	"github.com/kprof/kprof/internal/serve/secret"
	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// fixture is a server whose windows are made up.
type fixture struct {
	*server
	t    *testing.T
	stop chan struct{}
	open atomic.Int32
	web  http.Handler
	rows []stackstest.Row
}

type madeUpWindow struct {
	*fixture
	start time.Time
}

func (w madeUpWindow) Discard() { w.open.Add(-1) }

func (w madeUpWindow) End() recorder.Result {
	w.Discard()
	return recorder.Result{Profile: stackstest.Recording{Start: w.start, Duration: time.Since(w.start)}.Profile(w.rows...)}
}

func newFixture(t *testing.T, access Access) *fixture {
	f := &fixture{t: t, stop: make(chan struct{}), rows: []stackstest.Row{stackstest.Stack("main ext4`f", 1)}}
	config := Config{Window: 10 * time.Second, Access: access, Labels: export.Labels{OfSamples: []string{"module"}}}
	f.server = newServer(config, func() window { f.open.Add(1); return madeUpWindow{f, time.Now()} }, f.stop)
	f.web = f.httpServer().Handler
	return f
}

func (f *fixture) expect(ctx context.Context, request string, status int, headers ...string) string {
	f.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequestWithContext(ctx, method, target, nil), httptest.NewRecorder()
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	f.web.ServeHTTP(w, r)
	if w.Code != status {
		f.t.Errorf("%s %q: status %d, want %d: %.200s", request, headers, w.Code, status, w.Body)
	}
	return w.Body.String()
}

func (f *fixture) get(target string, status int, headers ...string) string {
	f.t.Helper()
	return f.expect(f.t.Context(), "GET "+target, status, headers...)
}

func (f *fixture) pull(query string, want time.Duration) *profile.Profile {
	p, err := profile.ParseData([]byte(f.get("/debug/pprof/profile"+query, http.StatusOK)))
	if err != nil || p.DurationNanos != int64(want) {
		f.t.Errorf("%s: %v, want %v of profile:\n%v", query, err, want, p)
	}
	return p
}

func TestRoutesAndBadRequests(t *testing.T) {
	f := newFixture(t, Access{})
	for request, status := range map[string]int{
		"GET /healthz": 200, "GET /metrics": 200, "GET /": 503, "GET /other": 404, "GET /debug/pprof/heap": 404, "POST /metrics": 405,
		"GET /?last=1h": 400, "GET /?last=soon": 400, "GET /debug/pprof/profile?labels=some": 400, "HEAD /debug/pprof/profile": 200,
	} {
		f.expect(t.Context(), request, status)
	}
	for _, seconds := range []string{"0", "-1", "301", "1.5", "ten", "99999999999999999999"} {
		f.get("/debug/pprof/profile?seconds="+seconds, 400)
	}
}

func TestOnlyLocalNamesOnLoopback(t *testing.T) {
	f := newFixture(t, Access{LocalNamesOnly: true})
	for _, host := range []string{"localhost", "LOCALHOST.:7071", "127.0.0.1:9", "127.1.2.3", "[::1]:7071"} {
		f.get("http://"+host+"/metrics", 200)
	}
	for _, host := range []string{"rebound.test:7071", "localhost.test", "127.0.0.1.test", "192.0.2.1", "0.0.0.0:7071"} {
		for _, path := range []string{"/", "/metrics", "/debug/pprof/profile"} {
			f.get("http://"+host+path, 403)
		}
	}
}

func TestToken(t *testing.T) {
	t.Setenv("TEST_TOKEN", "sesame")
	f := newFixture(t, Access{Token: secret.Source{Variable: "TEST_TOKEN"}})
	f.get("/healthz", 200)
	f.get("/metrics", 200, "Authorization: Bearer sesame")
	f.get("/metrics", 200, "Authorization: Basic bWU6c2VzYW1l")
	for _, path := range []string{"/", "/metrics", "/debug/pprof/profile", "/metrics?token=sesame"} {
		for _, given := range []string{"", "sesame", "Bearer sesam", "Bearer ", "Basic c2VzYW1lOg=="} {
			f.get(path, 401, "Authorization: "+given)
		}
	}
	// A token that can no longer be read shuts everyone out.
	t.Setenv("TEST_TOKEN", "")
	f.get("/metrics", 401, "Authorization: Bearer ")
}

func TestPullsOverlapWithinALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Access{})
		var pulls sync.WaitGroup
		for i := range maxPulls {
			pulls.Go(func() { f.pull(fmt.Sprint("?seconds=", 20+i), time.Duration(20+i)*time.Second) })
			time.Sleep(time.Second)
		}
		f.get("/debug/pprof/profile", http.StatusTooManyRequests)
		pulls.Wait()
		if labels := f.pull("?labels=push", 30*time.Second).Sample[0].Label; len(labels) != 1 {
			t.Errorf("labels=push gave %v", labels)
		}

		gone, leave := context.WithTimeout(t.Context(), time.Second)
		defer leave()
		if body := f.expect(gone, "GET /debug/pprof/profile", 200); body != "" || f.open.Load() != 0 || len(f.pulls) != 0 {
			t.Errorf("a client that left got %d bytes, and %d windows are open", len(body), f.open.Load())
		}

		time.AfterFunc(3*time.Second, func() { close(f.stop) })
		f.pull("?seconds=300", 3*time.Second)
	})
}

func TestFlameGraphShowsTheLastMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Access{})
		for _, frames := range []string{"long_ago", "ext4`a_while_ago", "just_now </script><b>"} {
			time.Sleep(3 * time.Minute)
			f.recent.Add(pprof.Stream{Profile: stackstest.Profile(stackstest.Stack(frames, 1))})
		}
		for target, want := range map[string]string{"/": "a_while_ago just_now", "/?last=1m": "just_now", "/?module=ext4": "a_while_ago"} {
			page := f.get(target, 200)
			for _, name := range []string{"long_ago", "a_while_ago", "just_now", "</script><b>"} {
				if strings.Contains(page, name) != strings.Contains(want, name) {
					t.Errorf("%s should show %s, and is wrong about %s", target, want, name)
				}
			}
		}
		f.get("/?module=btrfs", 404)
	})
}

func TestHealthFollowsWindows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Access{})
		time.Sleep(f.Window + unhealthyDelay + time.Second)
		f.get("/healthz", 503)
		f.publish(recorder.Result{Profile: stackstest.Profile()})
		f.get("/healthz", 200)
	})
}

func TestMetrics(t *testing.T) {
	f := newFixture(t, Access{})
	result := recorder.Result{Profile: stackstest.Profile(
		stackstest.Stack("ext4`f", 150), stackstest.Stack("a\"b\\c`f", 1), stackstest.Wait("ext4`g", time.Second))}
	result.Samples, result.Lost.Samples, result.UserStacks[unwind.Complete], result.UserStacks[unwind.NoFile] = 151, 4, 9, 1
	f.publish(result)
	f.publish(result)
	metrics := f.get("/metrics", 200)
	for _, line := range []string{
		`kprof_module_cpu_seconds_total{module="ext4",kind=""} 3`, `kprof_module_cpu_seconds_total{module="a\"b\\c",kind=""} 0.02`,
		`kprof_module_off_cpu_seconds_total{module="ext4",kind=""} 2`,
		`kprof_windows_total 2`, `kprof_samples_total 302`, `kprof_lost_samples_total 8`, `kprof_lost_off_cpu_seconds_total 0`,
		`kprof_user_stacks_total{outcome="whole"} 18`, `kprof_user_stacks_total{outcome="truncated"} 2`, `kprof_profile_requests 0`,
	} {
		if !strings.Contains(metrics, "\n"+line+"\n") {
			t.Errorf("no %s in:\n%s", line, metrics)
		}
	}
	promtool := exec.Command(testenv.Tool(t, "promtool"), "check", "metrics")
	promtool.Stdin = strings.NewReader(metrics)
	if complaints, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, complaints)
	}
}
