// Package serve profiles without pause: it cuts windows, hands them to destinations, and answers HTTP requests.
package serve

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/recorder"
	"github.com/kprof/kprof/internal/serve/export"
	"github.com/kprof/kprof/internal/serve/recent"
)

// How long the last windows and answers may take to leave. Kubernetes kills after 30 s.
const flushTime = 10 * time.Second

// Config says where windows go, and who may ask for them.
type Config struct {
	Window       time.Duration
	Labels       export.Labels
	Destinations []export.Destination
	Listener     net.Listener // nil for none
	Access       Access
	Warn         func(format string, args ...any)
}

// sampling opens a window for a request. It is all that requests need of a recorder.
type sampling func() window

type window interface {
	End() recorder.Result
	Discard()
}

type server struct {
	Config
	begin    sampling
	stopping <-chan struct{}
	queues   []*export.Queue
	recent   *recent.Windows
	totals   totals
	pulls    chan struct{} // a semaphore, which bounds the requests for profiles that are under way
}

func newServer(config Config, begin sampling, stopping <-chan struct{}) *server {
	s := &server{Config: config, begin: begin, stopping: stopping, pulls: make(chan struct{}, maxPulls), recent: recent.New(config.Window)}
	s.totals.updated = time.Now()
	for _, destination := range config.Destinations {
		s.queues = append(s.queues, export.NewQueue(destination, config.Warn))
	}
	return s
}

// Run samples until stop is closed or the recorder's targets end, and then flushes the last window.
func Run(rec *recorder.Recorder, config Config, stop <-chan struct{}) error {
	current, err := rec.Start()
	if err != nil {
		return err
	}
	stopping := make(chan struct{})
	s := newServer(config, func() window { return rec.Begin() }, stopping)
	web, failed := s.httpServer(), make(chan error, 1)
	if s.Listener != nil {
		go func() { failed <- web.Serve(s.Listener) }()
	}

	for ticks := time.Tick(s.Window); ; {
		select {
		case <-ticks:
			var result recorder.Result
			result, current = current.Cut()
			s.publish(result)
			continue
		case err = <-failed:
		case <-stop:
		case <-rec.Done():
		}
		break
	}

	close(stopping)
	rec.Stop()
	s.publish(current.End())
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	var flushing sync.WaitGroup
	for _, queue := range s.queues {
		flushing.Go(func() { queue.Close(ctx) })
	}
	if web.Shutdown(ctx) != nil {
		web.Close()
	}
	flushing.Wait()
	return err
}

// publish hands a finished window to each destination in turn. They must not use it at the same time,
// because even encoding a profile changes it.
func (s *server) publish(result recorder.Result) {
	s.annotate(result.Profile)
	window := pprof.Stream{Profile: result.Profile, Samples: result.Timeline}.PackedOnce()
	for _, queue := range s.queues {
		queue.Add(window)
	}
	if s.Listener != nil {
		s.recent.Add(window)
	}
	s.totals.add(result)
}

// annotate puts the user's labels in a profile's comments, where they do not weigh on every sample.
func (s *server) annotate(p *profile.Profile) {
	for _, name := range slices.Sorted(maps.Keys(s.Labels.Fixed)) {
		p.Comments = append(p.Comments, "label: "+name+"="+s.Labels.Fixed[name])
	}
}
