package pyroscopetest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/pprof/profile"
	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/kprof/kprof/internal/formats/pprof"
)

func (s *Server) serveOTLP(w http.ResponseWriter, r *http.Request, body []byte) {
	var err error
	if r.Header.Get("Content-Encoding") == "gzip" {
		body, err = unpack(body)
	}
	if err != nil || r.Header.Get("Content-Type") != "application/x-protobuf" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if err := s.storeOTLP(body); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/x-protobuf")
}

func (s *Server) serveGRPC(w http.ResponseWriter, r *http.Request, body []byte) {
	const ok, unknown, prefix = "0", "2", 5
	isFramed := len(body) >= prefix && body[0] == 0 && int(binary.BigEndian.Uint32(body[1:])) == len(body)-prefix
	if !isFramed || r.ProtoMajor != 2 || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
		w.WriteHeader(http.StatusUnsupportedMediaType)
		return
	}
	w.Header().Set("Content-Type", "application/grpc")
	if err := s.storeOTLP(body[prefix:]); err != nil {
		w.Header().Set("Grpc-Status", unknown)
		w.Header().Set("Grpc-Message", url.PathEscape(err.Error()))
		return
	}
	w.Header().Set("Trailer", "Grpc-Status")
	_, _ = w.Write(make([]byte, prefix))
	w.Header().Set("Grpc-Status", ok)
}

// storeOTLP turns each profile of a request into pprof. All of them draw on one burst.
func (s *Server) storeOTLP(body []byte) error {
	request, err := new(pprofile.ProtoUnmarshaler).UnmarshalProfiles(body)
	if err != nil {
		return err
	}
	size := 0
	for _, resource := range request.ResourceProfiles().All() {
		for _, from := range resource.ScopeProfiles().At(0).Profiles().All() {
			p, err := convert(from, tables{request.Dictionary()})
			if err != nil {
				return err
			}
			for name, value := range resource.Resource().Attributes().All() {
				p.Labels[strings.ReplaceAll(name, ".", "_")] = value.Str()
			}
			size += len(pprof.Encode(p.Profile))
			if err := s.store(p, size); err != nil {
				return err
			}
		}
	}
	return nil
}

// convert names a profile after its period's type. Only a count of CPU samples gets the usual name, and it becomes time.
func convert(from pprofile.Profile, d tables) (Stored, error) {
	p := &profile.Profile{
		SampleType: []*profile.ValueType{d.valueType(from.SampleType())}, PeriodType: d.valueType(from.PeriodType()), Period: from.Period(),
		TimeNanos: int64(from.Time()), DurationNanos: int64(from.DurationNano()),
	}
	name, scale := p.PeriodType.Type, int64(1)
	if strings.Join([]string{p.SampleType[0].Type, p.SampleType[0].Unit, p.PeriodType.Type, p.PeriodType.Unit}, ":") == "samples:count:cpu:nanoseconds" {
		name, scale, p.SampleType[0] = "process_cpu", p.Period, p.PeriodType
	}
	if err := d.copyTo(p); err != nil {
		return Stored{}, err
	}
	for _, sample := range from.Samples().All() {
		if sample.Values().Len() != 1 {
			return Stored{}, errors.New("sample values length mismatch")
		}
		to := &profile.Sample{Value: []int64{sample.Values().At(0) * scale}, Label: d.attributes(sample.AttributeIndices().AsRaw())}
		for _, index := range d.StackTable().At(int(sample.StackIndex())).LocationIndices().All() {
			to.Location = append(to.Location, p.Location[index])
		}
		p.Sample = append(p.Sample, to)
	}
	return Stored{p.Compact(), map[string]string{"__name__": name, "__delta__": "false", "__otel__": "true"}}, nil
}

type tables struct{ pprofile.ProfilesDictionary }

func (d tables) text(index int32) string { return d.StringTable().At(int(index)) }

func (d tables) valueType(t pprofile.ValueType) *profile.ValueType {
	return &profile.ValueType{Type: d.text(t.TypeStrindex()), Unit: d.text(t.UnitStrindex())}
}

func (d tables) attributes(indices []int32) map[string][]string {
	all := map[string][]string{}
	for _, index := range indices {
		attribute := d.AttributeTable().At(int(index))
		all[d.text(attribute.KeyStrindex())] = []string{attribute.Value().Str()}
	}
	return all
}

// copyTo gives a profile the tables, at the same indices. It also holds the request to OTLP's rule that each mapping has a build ID.
func (d tables) copyTo(p *profile.Profile) error {
	for i, from := range d.MappingTable().All() {
		to := &profile.Mapping{ID: uint64(i + 1), File: d.text(from.FilenameStrindex()), Start: from.MemoryStart(), Limit: from.MemoryLimit()}
		attributes := d.attributes(from.AttributeIndices().AsRaw())
		for _, kind := range []string{"htlhash", "go", "gnu"} {
			if ids := attributes["process.executable.build_id."+kind]; ids != nil {
				to.BuildID = ids[0]
			}
		}
		if i > 0 && to.BuildID == "" {
			return fmt.Errorf("the mapping %s has no build ID", to.File)
		}
		p.Mapping = append(p.Mapping, to)
	}
	for i, from := range d.FunctionTable().All() {
		p.Function = append(p.Function, &profile.Function{
			ID: uint64(i + 1), Name: d.text(from.NameStrindex()), SystemName: d.text(from.SystemNameStrindex()), Filename: d.text(from.FilenameStrindex()),
		})
	}
	for i, from := range d.LocationTable().All() {
		to := &profile.Location{ID: uint64(i + 1), Address: from.Address(), Mapping: p.Mapping[from.MappingIndex()]}
		for _, line := range from.Lines().All() {
			to.Line = append(to.Line, profile.Line{Function: p.Function[line.FunctionIndex()], Line: line.Line()})
		}
		p.Location = append(p.Location, to)
	}
	return nil
}
