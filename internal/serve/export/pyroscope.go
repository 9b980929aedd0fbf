package export

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kprof/kprof/internal/formats/pprof"
)

type pyroscope struct {
	client *client
	labels Labels
	series string
}

// NewPyroscope returns a Destination that posts pprof to a Pyroscope's /ingest.
func NewPyroscope(endpoint Endpoint, labels Labels) (Destination, error) {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels.Fixed)) {
		if name != LabelService {
			pairs = append(pairs, name+"="+labels.Fixed[name])
		}
	}
	client, err := newClient(endpoint, "/ingest")
	return &pyroscope{client, labels, labels.Fixed[LabelService] + "{" + strings.Join(pairs, ",") + "}"}, err
}

func (*pyroscope) Name() string { return "pyroscope" }

func (d *pyroscope) Pack(p pprof.Stream) (payloads []Payload) {
	for _, event := range splitByEvent(p.Profile) {
		reduced := d.labels.reduce(event)
		usePlainTypeNames(reduced)
		payloads = append(payloads, packWithinLimits(reduced, encodePprof)...)
	}
	return payloads
}

func (d *pyroscope) Deliver(ctx context.Context, payload Payload) error {
	query := url.Values{
		"name": {d.series}, "format": {"pprof"}, "spyName": {"kprof"},
		"from": {strconv.FormatInt(payload.Start.Unix(), 10)}, "until": {strconv.FormatInt(payload.End.Unix(), 10)},
	}
	a, err := d.client.post(ctx, query, http.Header{"Content-Type": {"application/octet-stream"}}, payload.Body)
	switch {
	case err != nil:
		return err
	case !a.isSuccess():
		return a.failure(string(a.body), mayPass(a.StatusCode, string(a.body)))
	case a.mediaType() == "text/html" && len(a.body) > 0:
		return a.foreign("Pyroscope's answer")
	}
	return nil
}

// outageWords are how Pyroscope says that its storage is down, slow or overloaded.
var outageWords = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)unavailable|deadline.?exceeded|canceled|live replicas|empty ring|connection (refused|reset)|i/o timeout|rate limit`)
})

// mayPass reports whether a failure of Pyroscope's is worth another attempt.
func mayPass(status int, words string) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		// The credentials are read again at each attempt, so the window stays queued for a new token.
		return true
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	case http.StatusUnprocessableEntity:
		// This status stands for nearly every failure, so the words have to tell. Those of a refusal may quote any label.
		return !strings.Contains(words, "invalid_argument") && outageWords().MatchString(words)
	}
	return status >= 500
}
