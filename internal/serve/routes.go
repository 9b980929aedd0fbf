package serve

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"time"
)

const (
	readTime  = 5 * time.Second
	writeTime = 30 * time.Second
	idleTime  = 30 * time.Second
	// A window this late means that naming or sampling is stuck.
	unhealthyDelay = time.Minute
)

func (s *server) httpServer() *http.Server {
	routes := http.NewServeMux()
	routes.Handle("GET /{$}", s.Access.guard(s.recent.ServeHTTP))
	routes.Handle("GET /debug/pprof/profile", s.Access.guard(s.serveProfile))
	routes.Handle("GET /metrics", s.Access.guard(s.serveMetrics))
	// The health check is not guarded: it reveals nothing, and a kubelet's probe has no token.
	routes.HandleFunc("GET /healthz", s.serveHealth)
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("X-Frame-Options", "DENY")
			routes.ServeHTTP(w, r)
		}),
		ReadTimeout: readTime, WriteTimeout: writeTime, IdleTimeout: idleTime, MaxHeaderBytes: 32 << 10,
		// Anyone who can reach the port could fill the log with failed handshakes.
		ErrorLog: log.New(io.Discard, "", 0),
	}
}

func (s *server) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if age := s.totals.age(); age > s.Window+unhealthyDelay {
		http.Error(w, fmt.Sprintf("no window has ended for %v", age.Round(time.Second)), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
