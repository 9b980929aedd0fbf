package export

import (
	"context"
	"errors"
	"sync/atomic"
)

// misunderstanding is a failure that suggests that the receiver speaks another protocol.
type misunderstanding struct{ error }

func isMisunderstanding(err error) bool { return errors.As(err, new(misunderstanding)) }

// negotiator sends OTLP over HTTP, or over gRPC to a receiver that does not understand that, as Parca does not.
// It keeps to the first protocol that delivers anything.
type negotiator struct {
	*collector
	grpc   Destination
	chosen atomic.Pointer[Destination]
}

// NewCollector returns a Destination that sends OTLP profiles by whichever of HTTP and gRPC the receiver takes.
func NewCollector(endpoint Endpoint, labels Labels) (Destination, error) {
	overHTTP, err := newHTTPCollector(endpoint, labels, "check that the URL is of an OTLP receiver, by HTTP or gRPC")
	if err != nil {
		return nil, err
	}
	overGRPC, err := NewGRPCCollector(endpoint, labels)
	return &negotiator{collector: overHTTP, grpc: overGRPC}, err
}

func (d *negotiator) Deliver(ctx context.Context, payload Payload) error {
	if chosen := d.chosen.Load(); chosen != nil {
		return (*chosen).Deliver(ctx, payload)
	}
	overHTTP := d.try(ctx, d.collector, payload)
	if !isMisunderstanding(overHTTP) {
		return overHTTP
	}
	if overGRPC := d.try(ctx, d.grpc, payload); !isMisunderstanding(overGRPC) {
		return overGRPC
	}
	return overHTTP
}

func (d *negotiator) try(ctx context.Context, route Destination, payload Payload) error {
	err := route.Deliver(ctx, payload)
	if err == nil {
		d.chosen.Store(&route)
	}
	return err
}
