package export

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/serve/otlp"
)

type collector struct {
	client *client
	labels Labels
}

// NewCollector returns a Destination that posts OTLP profiles over HTTP.
func NewCollector(endpoint Endpoint, labels Labels) (Destination, error) {
	client, err := newClient(endpoint, otlp.Path)
	return &collector{client, labels}, err
}

func (*collector) Name() string { return "otlp" }

func (d *collector) Pack(p pprof.Stream) []Payload {
	return packWithinLimits(d.labels.Reduce(p.Profile), func(part *profile.Profile) []byte { return otlp.Encode(part, d.labels.Fixed) })
}

func (d *collector) Deliver(ctx context.Context, payload Payload) error {
	header := http.Header{"Content-Type": {"application/x-protobuf"}, "Content-Encoding": {"gzip"}}
	answer, err := d.client.post(ctx, nil, header, payload.Body)
	if rejected, why := otlp.Rejected(answer); rejected > 0 {
		_, hidden, _ := d.client.credentials()
		return refusal{fmt.Errorf("%s rejected %d profiles: %q", d.client.URL, rejected, quote(why, hidden))}
	}
	return err
}
