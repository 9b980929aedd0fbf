package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	service "go.opentelemetry.io/proto/otlp/collector/profiles/v1development"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/serve/export"
	"github.com/kprof/kprof/internal/serve/otlp"
	"github.com/kprof/kprof/internal/serve/pyroscopetest"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
	"github.com/kprof/kprof/test/harness"
)

// parca stands in for Parca, with grpc-go and the release of OTLP that Parca is built with. Any other request gets a web page.
type parca struct {
	service.UnimplementedProfilesServiceServer
	requests chan *service.ExportProfilesServiceRequest
	failure  error
}

func (p *parca) Export(_ context.Context, request *service.ExportProfilesServiceRequest) (*service.ExportProfilesServiceResponse, error) {
	p.requests <- request
	return &service.ExportProfilesServiceResponse{}, p.failure
}

func newParca(failure error) (*parca, http.HandlerFunc) {
	p, server := &parca{requests: make(chan *service.ExportProfilesServiceRequest, 1), failure: failure}, grpc.NewServer()
	service.RegisterProfilesServiceServer(server, p)
	return p, func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 && r.Header.Get("Content-Type") == "application/grpc" {
			server.ServeHTTP(w, r)
			return
		}
		fmt.Fprint(w, "<!doctype html><title>Parca</title>")
	}
}

func push(t *testing.T, open func(export.Endpoint, export.Labels) (export.Destination, error), url string, secure *tls.Config) error {
	address, err := export.ParseURL(url)
	harness.Must(t, err)
	labels, err := export.ParseLabels("box", nil, []string{"module"})
	harness.Must(t, err)
	destination, err := open(export.Endpoint{URL: address, TLS: secure}, labels)
	harness.Must(t, err)
	p := stackstest.Profile(stackstest.Stack("main ext4`write", 3).At(time.Second))
	return destination.Deliver(t.Context(), destination.Pack(pprof.Stream{Profile: p, Samples: slices.Values(p.Sample)})[0])
}

func TestParcaReadsWhatComesOverGRPC(t *testing.T) {
	p, handler := newParca(nil)
	url := pyroscopetest.Listen(t, handler)
	harness.ExpectText(t, fmt.Sprint(push(t, export.NewHTTPCollector, url, nil)), `"text/html", which is not OTLP.*--otlp-protocol grpc`)
	harness.Must(t, push(t, export.NewCollector, url, nil))

	request := <-p.requests
	d, resource := request.Dictionary, request.ResourceProfiles[0]
	var got strings.Builder
	for _, attribute := range resource.Resource.Attributes {
		fmt.Fprint(&got, attribute.Key, "=", attribute.Value.GetStringValue(), " ")
	}
	profile := resource.ScopeProfiles[0].Profiles[0]
	sample := profile.Samples[0]
	label, leaf := d.AttributeTable[sample.AttributeIndices[0]], d.LocationTable[d.StackTable[sample.StackIndex].LocationIndices[0]]
	fmt.Fprintln(&got, d.StringTable[profile.SampleType.TypeStrindex], sample.Values, profile.Period, sample.TimestampsUnixNano[0]-profile.TimeUnixNano,
		d.StringTable[label.KeyStrindex], label.Value.GetStringValue(),
		d.StringTable[d.FunctionTable[leaf.Lines[0].FunctionIndex].NameStrindex], d.StringTable[d.MappingTable[leaf.MappingIndex].FilenameStrindex])
	// Parca refuses a table that does not begin with its zero value.
	fmt.Fprint(&got, len(d.StringTable[0]), proto.Size(d.MappingTable[0]), proto.Size(d.FunctionTable[0]), proto.Size(d.LocationTable[0]),
		proto.Size(d.StackTable[0]), proto.Size(d.LinkTable[0]), d.AttributeTable[0].GetValue().GetValue())
	if want := "host.name=box service.name=kprof samples [3] 10000000 1000000000 module ext4 write [ext4]\n0 0 0 0 0 0 <nil>"; got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}

func TestAPortWithOnlyGRPCIsFoundOut(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	trust := &tls.Config{RootCAs: certified.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	for scheme, transport := range map[string]credentials.TransportCredentials{
		"http": insecure.NewCredentials(), "https": credentials.NewServerTLSFromCert(&certified.TLS.Certificates[0]),
	} {
		p, server := &parca{requests: make(chan *service.ExportProfilesServiceRequest, 1)}, grpc.NewServer(grpc.Creds(transport))
		service.RegisterProfilesServiceServer(server, p)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		harness.Must(t, err)
		go server.Serve(listener) //nolint:errcheck // the push fails if it does
		t.Cleanup(server.Stop)
		if err := push(t, export.NewCollector, scheme+"://"+listener.Addr().String(), trust); err != nil || len(p.requests) != 1 {
			t.Errorf("%s: %d requests arrived: %v", scheme, len(p.requests), err)
		}
	}
}

func TestGRPCOverTLS(t *testing.T) {
	_, handler := newParca(status.Error(codes.InvalidArgument, "100% wrong"))
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	trust := &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	harness.ExpectText(t, fmt.Sprint(push(t, export.NewGRPCCollector, server.URL, trust)), `answered INVALID_ARGUMENT "100% wrong"`)
	if trust.NextProtos != nil {
		t.Errorf("other destinations would now offer %v", trust.NextProtos)
	}
}

func TestRetryInfoIsRead(t *testing.T) {
	busy, err := status.New(codes.ResourceExhausted, "busy").WithDetails(&errdetails.DebugInfo{}, &errdetails.RetryInfo{RetryDelay: durationpb.New(2500 * time.Millisecond)})
	harness.Must(t, err)
	_, handler := newParca(busy.Err())
	request := httptest.NewRequest(http.MethodPost, otlp.GRPCPath, strings.NewReader(string(otlp.Frame(nil))))
	request.ProtoMajor, request.Header = 2, http.Header{"Content-Type": {"application/grpc"}}
	recorder := httptest.NewRecorder()
	handler(recorder, request)
	response := recorder.Result()
	defer response.Body.Close()
	if got, _ := otlp.ReadStatus(response.Header, response.Trailer); !got.MayRetry() || got.RetryDelay != 2500*time.Millisecond {
		t.Errorf("got %+v", got)
	}
}
