// Package pyroscopetest stands in for a Pyroscope with its default limits, by each route that a profile takes to it.
package pyroscopetest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/pprof/profile"
)

// Pyroscope's default limits. Its limit of 4 MiB on a profile is never reached, because the burst limit is checked first.
const (
	maxSamples = 16000
	maxLabels  = 30
	maxAge     = time.Hour
	maxBurst   = 2 << 20 // unpacked
	maxDepth   = 1000
)

var errRateLimit = errors.New("resource_exhausted: push rate limit (4.0 MiB) exceeded")

// Stored is a profile that was taken, with the labels that all of its samples share.
type Stored struct {
	*profile.Profile
	Labels map[string]string
}

// Server is the stand-in. Its zero value is a handler that is ready for use.
type Server struct {
	// StorageDown makes every valid profile fail.
	StorageDown atomic.Bool
	// Now, unless it is zero, takes the place of the clock.
	Now time.Time

	mutex  sync.Mutex
	stored []Stored
}

// Listen serves HTTP/1 and gRPC on loopback until the test ends, and returns the URL.
func Listen(t testing.TB, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil || r.Method != http.MethodPost:
		w.WriteHeader(http.StatusBadRequest)
	case r.URL.Path == "/ingest":
		s.serveIngest(w, r, body)
	case r.URL.Path == "/v1development/profiles":
		s.serveOTLP(w, r, body)
	case r.URL.Path == "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export":
		s.serveGRPC(w, r, body)
	default:
		http.NotFound(w, r)
	}
}

func (s *Server) serveIngest(w http.ResponseWriter, r *http.Request, body []byte) {
	service, pairs, _ := strings.Cut(strings.TrimSuffix(r.FormValue("name"), "}"), "{")
	if service == "" || r.FormValue("format") != "pprof" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	labels := map[string]string{"service_name": service, "__name__": "process_cpu", "__delta__": "false", "pyroscope_spy": r.FormValue("spyName")}
	for pair := range strings.SplitSeq(pairs, ",") {
		name, value, _ := strings.Cut(pair, "=")
		labels[name] = value
	}
	err := s.storePprof(body, labels)
	if err == nil {
		return
	}
	status := http.StatusUnprocessableEntity
	if errors.Is(err, errRateLimit) {
		status = http.StatusTooManyRequests
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"code": "unknown", "message": "pushing IngestInput-pprof failed " + err.Error()})
}

// HandOn takes a pulled profile from Alloy, which adds its target's labels and changes nothing else.
func (s *Server) HandOn(pulled []byte) error {
	return s.storePprof(pulled, map[string]string{
		"service_name": "kprof", "__name__": "process_cpu", "__delta__": "false", "instance": "node:7071", "job": "pyroscope.scrape.kprof",
	})
}

func (s *Server) storePprof(body []byte, labels map[string]string) error {
	unpacked, err := unpack(body)
	if err != nil {
		return err
	}
	p, err := profile.ParseUncompressed(unpacked)
	if err != nil {
		return fmt.Errorf("invalid_argument: %w", err)
	}
	return s.store(Stored{p, labels}, len(unpacked))
}

func unpack(body []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// store applies the rules that hold by every route. The size is that of the whole request so far, as pprof.
func (s *Server) store(p Stored, size int) error {
	for name, value := range p.Labels {
		size += len(name) + len(value)
	}
	if size > maxBurst {
		return errRateLimit
	}
	if err := s.check(p); err != nil {
		return fmt.Errorf("invalid_argument: the profile with labels %v %w", p.Labels, err)
	}
	if s.StorageDown.Load() {
		return errors.New("unavailable: service is unavailable")
	}
	for _, sample := range p.Sample {
		sample.Location = sample.Location[max(len(sample.Location)-maxDepth, 0):]
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stored = append(s.stored, p)
	return nil
}

func (s *Server) check(p Stored) error {
	now := s.Now
	if now.IsZero() {
		now = time.Now()
	}
	switch {
	case len(p.Sample) > maxSamples:
		return errors.New("exceeds the samples count limit")
	case now.Sub(time.Unix(0, p.TimeNanos)) > maxAge:
		return errors.New("is outside of the ingestion window")
	case slices.ContainsFunc(p.SampleType, func(t *profile.ValueType) bool { return strings.Contains(t.Type, "-") }):
		return errors.New("has a sample type that contains -")
	}
	for _, sample := range p.Sample {
		if len(p.Labels)+len(sample.Label) > maxLabels {
			return fmt.Errorf("has too many labels beside %v", slices.Sorted(maps.Keys(sample.Label)))
		}
	}
	return nil
}

// Stored returns the profiles that were taken so far.
func (s *Server) Stored() []Stored {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.stored)
}

// Totals adds up one sample type by the values of a label, which is all that a query can select by.
func (s *Server) Totals(sampleType, label string) map[string]int64 {
	totals := map[string]int64{}
	for _, p := range s.Stored() {
		column := slices.IndexFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == sampleType })
		for _, sample := range p.Sample {
			if column >= 0 && sample.Value[column] != 0 {
				totals[p.Labels[label]+strings.Join(sample.Label[label], "")] += sample.Value[column]
			}
		}
	}
	return totals
}
