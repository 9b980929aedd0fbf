package serve

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/serve/pyroscopetest"
	"github.com/kprof/kprof/test/harness"
)

func TestEveryRouteReachesPyroscope(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	harness.Kprof(t)
	var pushed, exported, scraped pyroscopetest.Server
	pushed.StorageDown.Store(true)
	load := harness.Command(t, "sh", "-c", `while :; do /bin/true; sleep 0.01; done`).Begin()
	s := start(t, "-e", "cpu-clock,page-faults", "-F", "499", "--off-cpu", "--timeline", "--window", "1s", "-p", load.PID(), "--dir", "profiles",
		"--pyroscope", pyroscopetest.Listen(t, &pushed), "--otlp", pyroscopetest.Listen(t, &exported), "--otlp-protocol", "grpc")
	harness.Must(t, scraped.HandOn(s.get("/debug/pprof/profile?seconds=1&labels=push&module=user")))
	s.awaitMetric(`kprof_export_failures_total{destination="pyroscope"}`, 1)
	pushed.StorageDown.Store(false)
	s.stop()

	if got := scraped.Totals("page_faults", "module"); len(got) != 1 || got["user"] == 0 {
		t.Errorf("a pull of one module has %v", got)
	}
	windows, _ := s.kept()
	for inFile, sampleType := range map[string]string{"cpu": "cpu", "page-faults": "page_faults", "off_cpu": "off_cpu"} {
		var kept int64
		for _, window := range windows {
			kept += int64(window.By(inFile).Total())
		}
		for route, server := range map[string]*pyroscopetest.Server{"--pyroscope": &pushed, "--otlp": &exported} {
			if got := server.Totals(sampleType, "service_name")["kprof"]; kept == 0 || got != kept {
				t.Errorf("%s: %d were kept, and %d went by %s", sampleType, kept, got, route)
			}
		}
	}
}

func TestOTLPKnowsAGoProgramWithNoBuildID(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	harness.Kprof(t)
	program := harness.Go(t, runtime.GOARCH, "./test/workloads/gowork", "-ldflags=-B=none")
	contents, err := os.ReadFile(program)
	harness.Must(t, err)
	digest := sha256.Sum256(binary.BigEndian.AppendUint64(slices.Concat(contents[:4096], contents[len(contents)-4096:]), uint64(len(contents))))

	var described atomic.Pointer[string]
	url := pyroscopetest.Listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-protobuf")
		if got := describeFrame(t, r.Body, "main.frameless"); got != "" {
			described.Store(&got)
		}
	}))
	load := harness.Command(t, "sh", "-c", `while "$0"; do :; done`, program).Begin()
	start(t, "-F", "99", "--window", "1s", "-p", load.PID(), "--otlp", url)
	harness.Eventually(t, "a Go frame", func() bool { return described.Load() != nil })
	harness.ExpectText(t, *described.Load(), fmt.Sprintf(`^profile.frame.type=go process.executable.build_id.htlhash=%x $`, digest[:16]))
}

// describeFrame spells the attributes of a function's frame and of its mapping, if a request has one.
func describeFrame(t *testing.T, body io.Reader, function string) (attributes string) {
	var unpacked bytes.Buffer
	if reader, err := gzip.NewReader(body); err == nil {
		_, _ = unpacked.ReadFrom(reader)
	}
	request, err := new(pprofile.ProtoUnmarshaler).UnmarshalProfiles(unpacked.Bytes())
	if err != nil {
		t.Error(err)
		return ""
	}
	d := request.Dictionary()
	for _, location := range d.LocationTable().All() {
		lines := location.Lines()
		if lines.Len() == 0 || d.StringTable().At(int(d.FunctionTable().At(int(lines.At(0).FunctionIndex())).NameStrindex())) != function {
			continue
		}
		for _, index := range append(location.AttributeIndices().AsRaw(), d.MappingTable().At(int(location.MappingIndex())).AttributeIndices().AsRaw()...) {
			attribute := d.AttributeTable().At(int(index))
			attributes += d.StringTable().At(int(attribute.KeyStrindex())) + "=" + attribute.Value().Str() + " "
		}
		break
	}
	return attributes
}
