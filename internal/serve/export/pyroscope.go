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

func (d *pyroscope) Pack(p pprof.Stream) []Payload {
	reduced := d.labels.Reduce(p.Profile)
	// Pyroscope refuses a type such as page-faults.
	for _, name := range []*string{&reduced.DefaultSampleType, &reduced.PeriodType.Type} {
		*name = strings.ReplaceAll(*name, "-", "_")
	}
	for _, sampleType := range reduced.SampleType {
		sampleType.Type = strings.ReplaceAll(sampleType.Type, "-", "_")
	}
	return packWithinLimits(reduced, pprof.Encode)
}

func (d *pyroscope) Deliver(ctx context.Context, payload Payload) error {
	query := url.Values{
		"name": {d.series}, "format": {"pprof"}, "spyName": {"kprof"},
		"from": {strconv.FormatInt(payload.Start.Unix(), 10)}, "until": {strconv.FormatInt(payload.End.Unix(), 10)},
	}
	_, err := d.client.post(ctx, query, http.Header{"Content-Type": {"application/octet-stream"}}, payload.Body)
	return err
}
