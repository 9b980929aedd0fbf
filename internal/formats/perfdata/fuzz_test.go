package perfdata

import (
	"bytes"
	"io"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/formats/perfdata/perffile"
)

// addSeeds adds a small recording with every kind of field, in each container.
func addSeeds(f *testing.F) {
	small := newRecording("aarch64", unix.PERF_SAMPLE_READ|unix.PERF_SAMPLE_CALLCHAIN|unix.PERF_SAMPLE_BRANCH_STACK|unix.PERF_SAMPLE_REGS_USER|unix.PERF_SAMPLE_STACK_USER)
	small.attrs[0].Read_format, small.attrs[0].Sample_regs_user = unix.PERF_FORMAT_ID, 7<<30
	small.addEvent("kmem:kmalloc", unix.PERF_TYPE_TRACEPOINT, 5, 0)
	small.addBuildID(inUser, "/missing/app", "00112233")
	small.mapKernel(kernelStart, 0x1000, kernelStart, "[kernel.kallsyms]_text")
	small.mapKernel(kernelStart+0x2000, 0x1000, 0, "[module]")
	small.sideBand(unix.PERF_RECORD_FORK, 0, small.pid, uint32(1), small.pid, uint32(1), 0)
	small.sideBand(unix.PERF_RECORD_KSYMBOL, 0, uint64(kernelStart+0x4000), 16, "stub")
	small.mapFile(0x1000, 0x1000, "/missing/app", 1, 1)
	small.mapFile(0x2000, 0x1000, "//anon", 0, 0)
	small.sample(1, inKernel, kernelStart, 9, 1, list(contextKernel, kernelStart+0x2000, contextUser, 0x1010), 1, 0x1020, 0x1030, 0, 2, 0x1020, 0x8000, 0x2010, 8, 0x1020, 8)
	small.sample(2, inUser, 0x1010)
	for _, seed := range [][]byte{small.file(), small.piped(), small.compressed(83).piped()} {
		f.Add(seed)
	}
}

func FuzzRead(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, contents []byte) {
		if stream, err := Read(bytes.NewReader(contents), none); err == nil {
			if err := stream.Collect().CheckValid(); err != nil {
				t.Fatal(err)
			}
		}
	})
}

// FuzzContainer leaves out the recorder, and so runs many more inputs.
func FuzzContainer(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, contents []byte) {
		file, err := perffile.Open(io.NewSectionReader(bytes.NewReader(contents), 0, int64(len(contents))))
		if err != nil {
			return
		}
		var scanned, ordered int
		var sample perffile.Sample
		file.Scan(func(*perffile.Record) { scanned++ })
		file.InOrder(func(r *perffile.Record) {
			ordered++
			if r.Event != nil {
				sample.Parse(r)
			}
			r.Mapping()
			r.Task()
			r.KernelSymbol()
			r.DeferredChain()
		})
		if scanned != ordered {
			t.Errorf("there are %d records, and %d in time order", scanned, ordered)
		}
	})
}
