package export

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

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
		reduced := d.labels.Reduce(event)
		UsePlainTypeNames(reduced)
		payloads = append(payloads, packWithinLimits(reduced, pprof.Encode)...)
	}
	return payloads
}

func (d *pyroscope) Deliver(ctx context.Context, payload Payload) error {
	query := url.Values{
		"name": {d.series}, "format": {"pprof"}, "spyName": {"kprof"},
		"from": {strconv.FormatInt(payload.Start.Unix(), 10)}, "until": {strconv.FormatInt(payload.End.Unix(), 10)},
	}
	_, err := d.client.post(ctx, query, http.Header{"Content-Type": {"application/octet-stream"}}, payload.Body)
	return err
}
