package serve

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/serve/export"
)

const (
	maxPulls   = 8
	maxSeconds = 300
	// As in net/http/pprof.
	defaultSeconds = "30"
)

// serveProfile answers with the next N seconds, from a window of its own on the one sampler.
func (s *server) serveProfile(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	seconds, err := strconv.Atoi(cmp.Or(query.Get("seconds"), defaultSeconds))
	if err != nil || seconds < 1 || seconds > maxSeconds {
		refuse(w, http.StatusBadRequest, "seconds must be a whole number from 1 to %d", maxSeconds)
		return
	}
	labels := cmp.Or(query.Get("labels"), "all")
	if labels != "all" && labels != "push" {
		refuse(w, http.StatusBadRequest, "labels must be all or push")
		return
	}
	if r.Method == http.MethodHead {
		return
	}
	select {
	case s.pulls <- struct{}{}:
		defer func() { <-s.pulls }()
	default:
		w.Header().Set("Retry-After", "10")
		refuse(w, http.StatusTooManyRequests, "%d profiles are being taken already; ask again later", maxPulls)
		return
	}

	length := time.Duration(seconds) * time.Second
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(length + writeTime))
	window := s.begin()
	select {
	case <-r.Context().Done():
		window.Discard()
		return
	case <-time.After(length):
	case <-s.stopping: // the profile says how long it really is
	}
	result := window.End()
	if labels == "push" {
		result.Profile, result.Timeline = s.Labels.Reduce(result.Profile), nil
		export.UsePlainTypeNames(result.Profile)
	}
	s.annotate(result)
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="cpu.pb.gz"`)
	_ = pprof.Stream{Profile: result.Profile, Samples: result.Timeline}.Write(w)
}

func refuse(w http.ResponseWriter, status int, format string, args ...any) {
	// With this header, go tool pprof shows the message.
	w.Header().Set("X-Go-Pprof", "1")
	http.Error(w, fmt.Sprintf(format, args...), status)
}
