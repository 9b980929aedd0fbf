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

// NewHTTPCollector returns a Destination that posts OTLP profiles over HTTP.
func NewHTTPCollector(endpoint Endpoint, labels Labels) (Destination, error) {
	return newHTTPCollector(endpoint, labels, "for Parca or a gRPC port, give --otlp-protocol grpc")
}

func newHTTPCollector(endpoint Endpoint, labels Labels, advice string) (*collector, error) {
	client, err := newClient(endpoint, otlp.Path)
	client.advice = advice
	return &collector{client, labels}, err
}

func (*collector) Name() string { return "otlp" }

func (d *collector) Pack(p pprof.Stream) (payloads []Payload) {
	binaries := (&schema.Notes{Binaries: schema.ParseComments(p.Comments).Binaries}).Comments()
	encode := func(part *profile.Profile) ([]byte, int) {
		// Pyroscope turns each sample type into a pprof profile with its own tables, and counts the size of those.
		weight := len(pprof.Encode(part)) * len(otlp.Columns(part))
		part.Comments = binaries
		body := otlp.Encode(part, d.labels.Fixed)
		return body, max(weight, len(body))
	}
	for batch := range batches(p) {
		for _, event := range splitByEvent(batch) {
			reduced := d.labels.reduce(event, schema.LabelTime, schema.LabelWaitStart)
			usePlainTypeNames(reduced)
			payloads = append(payloads, packWithinLimits(reduced, encode)...)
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
	const protobuf = "application/x-protobuf"
	a, err := d.client.post(ctx, nil, http.Header{"Content-Type": {protobuf}, "Content-Encoding": {"gzip"}}, payload.Body)
	if err != nil {
		return err
	}
	isProtobuf := a.mediaType() == protobuf || a.mediaType() == "application/protobuf"
	switch {
	case !a.isSuccess() && isProtobuf:
		return a.failure(otlp.FailureMessage(a.body), otlp.MayRetry(a.StatusCode))
	case !a.isSuccess():
		return a.failure(string(a.body), otlp.MayRetry(a.StatusCode))
	case a.cutShort != nil:
		return a.cutShort
	case !isProtobuf || !otlp.IsResponse(a.body):
		// The response of a full success is empty, so only its type tells it from a proxy's answer to an unknown path.
		return a.foreign("OTLP over HTTP")
	}
	return rejection(a, a.body)
}

// rejection returns a refusal if a response is a partial success, after which OTLP forbids a retry.
func rejection(a *answer, response []byte) error {
	if rejected, why := otlp.Rejected(response); rejected > 0 {
		return refusal{fmt.Errorf("%s rejected %d profiles: %q", a.from.URL, rejected, quote(why, a.hidden))}
	}
	return nil
}
