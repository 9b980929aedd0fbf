package export

import (
	"context"
	"fmt"
	"iter"
	"net/http"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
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

func (d *collector) Pack(p pprof.Stream) (payloads []Payload) {
	encode := func(part *profile.Profile) []byte { return otlp.Encode(part, d.labels.Fixed) }
	for batch := range batches(p) {
		for _, event := range splitByEvent(batch) {
			payloads = append(payloads, packWithinLimits(d.labels.reduce(event, schema.LabelTime, schema.LabelWaitStart), encode)...)
		}
	}
	return payloads
}

// batches yields a window whole, or a timeline in parts, since all of its samples would take much memory.
func batches(p pprof.Stream) iter.Seq[*profile.Profile] {
	return func(yield func(*profile.Profile) bool) {
		if p.Samples == nil {
			yield(p.Profile)
			return
		}
		batch := p.Tables()
		for sample := range p.Samples {
			if batch.Sample = append(batch.Sample, pprof.CloneSample(sample)); len(batch.Sample) == maxPayloadSamples {
				if !yield(batch) {
					return
				}
				batch = p.Tables()
			}
		}
		yield(batch)
	}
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
