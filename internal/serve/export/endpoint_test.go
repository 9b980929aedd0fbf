package export

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/serve/pyroscopetest"
	"github.com/kprof/kprof/internal/serve/secret"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func receiver(t *testing.T, handler http.HandlerFunc) Endpoint {
	return Endpoint{URL: must(ParseURL(pyroscopetest.Listen(t, handler)))}
}

func usualLabels(pairs ...string) Labels { return must(ParseLabels("box", pairs, UsualLabels)) }

func TestCredentialsAreSentAfreshAndNeverShown(t *testing.T) {
	seen := make(chan http.Header, 1)
	endpoint := receiver(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Header
		_, password, _ := r.BasicAuth()
		http.Error(w, "bad: "+r.Header.Get("Authorization")+" "+password+"\x1b[2J", http.StatusUnauthorized)
	})
	file := filepath.Join(t.TempDir(), "auth")
	t.Setenv("TEST_AUTH", "Bearer unused")
	endpoint.Auth, endpoint.Tenant = secret.Source{File: file, Variable: "TEST_AUTH"}, "team-a"
	write := func(line string) { must(0, os.WriteFile(file, []byte(line), 0o600)) }
	write("Bearer first")
	destination := must(NewCollector(endpoint, usualLabels()))

	for line, want := range map[string]string{"bearer hunter2\n": "Bearer hunter2", "Basic me:hunter2\n": "Basic bWU6aHVudGVyMg=="} {
		write(line)
		message := destination.Deliver(t.Context(), Payload{}).Error()
		if header := <-seen; header.Get("Authorization") != want || header.Get("X-Scope-OrgID") != "team-a" {
			t.Errorf("%q sent %v", line, header)
		}
		if !strings.Contains(message, "401") || strings.Contains(message, "hunter2") || strings.Contains(message, "bWU6") || strings.Contains(message, "\x1b") {
			t.Errorf("%q: %s", line, message)
		}
	}
	for _, line := range []string{"", "hunter2", "Basic hunter2", "Bearer", "Bearer hunter2\nX: y", "Bearer " + strings.Repeat("hunter2", 5000)} {
		write(line)
		if _, err := NewCollector(endpoint, usualLabels()); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.30q: %v", line, err)
		}
	}
}

func TestPathIsAddedOnce(t *testing.T) {
	for given, want := range map[string]string{"": "/ingest", "/": "/ingest", "/ingest/": "/ingest", "/team/a": "/team/a/ingest"} {
		if got := must(newClient(Endpoint{URL: must(ParseURL("http://127.0.0.1" + given))}, "/ingest")).URL.Path; got != want {
			t.Errorf("%q became %q", given, got)
		}
	}
}
