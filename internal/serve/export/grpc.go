package export

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/kprof/kprof/internal/serve/otlp"
)

type grpcCollector struct{ collector }

// NewGRPCCollector returns a Destination that sends OTLP profiles over gRPC, with no TLS if the URL starts with http://.
// One unary call needs only HTTP/2, and grpc-go would add to the time and memory of every start of kprof.
func NewGRPCCollector(endpoint Endpoint, labels Labels) (Destination, error) {
	// The URL may have been written for OTLP over HTTP.
	address := *endpoint.URL
	address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), otlp.Path)
	endpoint.URL = &address
	client, err := newClient(endpoint, otlp.GRPCPath)
	client.useHTTP2()
	client.advice = "give the port for gRPC, or --otlp-protocol http/protobuf"
	return &grpcCollector{collector{client, labels}}, err
}

// Deliver sends the payload unpacked, because a gRPC server need not have a decompressor.
func (d *grpcCollector) Deliver(ctx context.Context, payload Payload) error {
	message, err := unpack(payload.Body)
	if err != nil {
		return refusal{err}
	}
	a, err := d.client.post(ctx, nil, http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}, otlp.Frame(message))
	if err != nil {
		return err
	}
	status, hasStatus := otlp.ReadStatus(a.Header, a.Trailer)
	switch {
	case hasStatus && status.Code != otlp.CodeOK:
		return statusFailure(a, status)
	case !a.isSuccess():
		return a.failure(string(a.body), otlp.MayRetry(a.StatusCode))
	case !hasStatus && a.cutShort != nil:
		return a.cutShort
	}
	response, isFramed := otlp.Unframe(a.body)
	if !hasStatus || !isFramed || !strings.HasPrefix(a.mediaType(), "application/grpc") || !otlp.IsResponse(response) {
		return a.foreign("OTLP over gRPC")
	}
	return rejection(a, response)
}

func statusFailure(a *answer, status otlp.Status) error {
	err := fmt.Errorf("%s answered %v %q", a.from.URL, status.Code, quote(status.Message, a.hidden))
	switch status.Code {
	case otlp.CodeUnauthenticated, otlp.CodePermissionDenied:
		err = fmt.Errorf("%w (%s)", err, checkCredentials)
	case otlp.CodeUnimplemented:
		err = fmt.Errorf("%w (check the URL, and that the receiver takes profiles)", err)
	}
	switch {
	case !status.MayRetry():
		return refusal{err}
	case status.HasRetryInfo:
		return postponement{err, status.RetryDelay}
	}
	return err
}

func unpack(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
