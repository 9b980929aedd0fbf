package serve

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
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
	pulled := selectModules(pprof.Stream{Profile: result.Profile, Samples: result.Timeline}, query["module"])
	if labels == "push" {
		pulled = pprof.Stream{Profile: s.Labels.ForScraper(pulled.Profile)}
	}
	s.annotate(pulled.Profile)
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="cpu.pb.gz"`)
	_ = pulled.Write(w)
}

// selectModules keeps the samples that are charged to a module in one of some comma lists, or all if those are empty.
// It stands in for a query by the module label, which a scraper such as Parca drops.
func selectModules(window pprof.Stream, lists []string) pprof.Stream {
	names := strings.FieldsFunc(strings.ReplaceAll(strings.Join(lists, ","), "-", "_"), func(r rune) bool { return r == ',' || r == ' ' })
	if len(names) == 0 {
		return window
	}
	isOthers := func(sample *profile.Sample) bool {
		// Shared code has a label such as liquidio:liquidio_vf, and belongs to each of its modules.
		label := strings.Join(sample.Label[schema.LabelModule], "")
		return !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(":"+label+":", ":"+name+":") })
	}
	selected := window.Tables()
	selected.Sample = slices.DeleteFunc(slices.Clone(window.Sample), isOthers)
	if window.Samples == nil {
		return pprof.Stream{Profile: selected.Compact()}
	}
	// A timeline's samples refer to the window's own tables, so those stay whole.
	return pprof.Stream{Profile: selected, Samples: func(yield func(*profile.Sample) bool) {
		for sample := range window.Samples {
			if !isOthers(sample) && !yield(sample) {
				return
			}
		}
	}}
}

func refuse(w http.ResponseWriter, status int, format string, args ...any) {
	// With this header, go tool pprof shows the message.
	w.Header().Set("X-Go-Pprof", "1")
	http.Error(w, fmt.Sprintf(format, args...), status)
}
