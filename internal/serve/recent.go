package serve

import (
	"cmp"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/stacks"
)

const (
	recentTime     = 5 * time.Minute
	maxRecentBytes = 8 << 20
)

// recent keeps the last windows, packed to save memory.
type recent struct {
	mutex   sync.Mutex
	windows []packedWindow // the oldest first
	bytes   int
}

type packedWindow struct {
	ended time.Time
	pprof []byte
}

func (r *recent) add(p pprof.Stream) {
	added := packedWindow{time.Now(), p.Pack()}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.windows, r.bytes = append(r.windows, added), r.bytes+len(added.pprof)
	for len(r.windows) > 1 && (r.bytes > maxRecentBytes || time.Since(r.windows[0].ended) >= recentTime) {
		r.bytes -= len(r.windows[0].pprof)
		r.windows = slices.Delete(r.windows, 0, 1)
	}
}

// sum adds up the newest window, and the others that ended within some time of it.
func (r *recent) sum(last time.Duration) (*stacks.Set, error) {
	r.mutex.Lock()
	windows := slices.Clone(r.windows)
	r.mutex.Unlock()
	builder := stacks.NewBuilder()
	for _, window := range windows {
		if windows[len(windows)-1].ended.Sub(window.ended) >= last {
			continue
		}
		p, err := profile.ParseData(window.pprof)
		if err == nil {
			err = builder.Add(p)
		}
		if err != nil {
			return nil, err
		}
	}
	return builder.Set(), nil
}

func (s *server) serveFlame(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	last, err := time.ParseDuration(cmp.Or(query.Get("last"), recentTime.String()))
	if err != nil || last <= 0 || last > recentTime {
		http.Error(w, "last must be a time such as 30s, of at most 5m; --dir keeps more", http.StatusBadRequest)
		return
	}
	// One page at a time bounds the memory, that of pages on their way to slow clients too.
	select {
	case s.drawing <- struct{}{}:
		defer func() { <-s.drawing }()
	case <-r.Context().Done():
		return
	}
	set, err := s.recent.sum(last)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if set.Profiles == 0 {
		w.Header().Set("Refresh", "2")
		http.Error(w, "the first window has not ended yet; this page reloads until it has", http.StatusServiceUnavailable)
		return
	}
	graph, err := flame.New(set, query.Get("module"), "")
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = graph.WriteHTML(w)
}
