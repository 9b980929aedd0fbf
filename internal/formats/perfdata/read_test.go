package perfdata

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/symtab/kernel"
)

var none kernel.Options

// twoPrograms has a process that runs one program and then another at the same address. A second CPU's records come a round late.
func twoPrograms() (r *recording, want map[string]int64) {
	r = newRecording("x86_64", 0)
	run := func(path string) {
		r.sideBand(unix.PERF_RECORD_COMM, unix.PERF_RECORD_MISC_COMM_EXEC, r.pid, r.pid, filepath.Base(path))
		r.mapFile(0x1000, 0x1000, path, 1, r.now)
		for range 50 {
			r.sample(1, inUser, 0x1010)
		}
	}
	run("/missing/first")
	r.endRound()
	run("/missing/second")
	r.endRound()
	late := slices.Clone(r.records[30:52])
	r.records = slices.Insert(slices.Delete(r.records, 30, 52), 50, late...)
	return r, map[string]int64{"[truncated] first+0x10": 50, "[truncated] second+0x10": 50}
}

func TestEveryContainerGivesTheSameProfile(t *testing.T) {
	r, want := twoPrograms()
	withPayload := *r
	withPayload.records = slices.Insert(slices.Clone(r.records), 0, record(66, 0, 16), make([]byte, 16), record(71, 0, 24, 0), make([]byte, 24), record(200, 0, 1))
	for name, contents := range map[string][]byte{
		"file": r.file(), "pipe": r.piped(), "zstd": r.compressed(81).file(), "newer zstd": r.compressed(83).piped(), "bytes after records": withPayload.piped(),
	} {
		t.Run(name, func(t *testing.T) {
			for _, c := range []converted{convert(t, contents, none), convertFrom(t, bytes.NewReader(contents), none)} {
				c.expect(want)
				c.expectComment("host: elsewhere")
				if comms := c.labels("comm"); comms["[truncated] first+0x10"] != "first" || strings.Contains(fmt.Sprint(c.Comments), "incomplete") {
					t.Errorf("the processes are %v, and the comments %q", comms, c.Comments)
				}
			}
		})
	}
}

func TestFolderOfThreads(t *testing.T) {
	r, want := twoPrograms()
	dir, parts := t.TempDir(), [2]recording{}
	for i, record := range r.records {
		parts[i%2].records = append(parts[i%2].records, record)
	}
	writeFile(t, dir+"/data.0", slices.Concat(parts[0].records...))
	writeFile(t, dir+"/data.1", slices.Concat(parts[1].compressed(81).records...))
	r.records, r.features[24] = [][]byte{record(68, 0)}, pack(1)
	writeFile(t, dir+"/data", r.file())
	file := must(os.Open(InFolder(dir)))
	defer file.Close()
	convertFrom(t, file, none).expect(want)
	if _, err := Read(bytes.NewReader(r.file()), none); err == nil || !strings.Contains(err.Error(), "name the folder") {
		t.Errorf("without its folder, the error is %v", err)
	}
}

func TestKilledRecordingGivesWhatItHolds(t *testing.T) {
	r, want := twoPrograms()
	contents, data := r.file(), slices.Concat(r.records...)
	contents = append(contents[:bytes.Index(contents, data)+len(data)], r.records[5][:20]...)
	copy(contents[48:], pack(0))
	c := convert(t, contents, none)
	c.expect(want)
	c.expectComment("perf was killed")
	c.expectComment("event: cpu-clock")
}

func TestEveryCutGivesSamplesWithAWarningOrAnError(t *testing.T) {
	r, _ := twoPrograms()
	for _, whole := range [][]byte{r.file(), r.compressed(81).file()} {
		var before int64
		for size := 0; size < len(whole)-1; size += 37 {
			stream, err := Read(bytes.NewReader(whole[:size]), none)
			if err != nil {
				if before > 0 || !strings.Contains(err.Error(), "; ") {
					t.Fatalf("at %d bytes, after %d samples: %v", size, before, err)
				}
				continue
			}
			var count int64
			for sample := range stream.All() {
				count += sample.Value[0]
			}
			if count < before || !strings.Contains(fmt.Sprint(stream.Comments), "incomplete") {
				t.Fatalf("at %d bytes there are %d samples after %d, and the comments %q", size, count, before, stream.Comments)
			}
			before = count
		}
		if before != 100 {
			t.Errorf("with only its features cut, it has %d samples", before)
		}
	}
}

func TestRefusals(t *testing.T) {
	empty := newRecording("x86_64", 0)
	empty.endRound()
	many := newRecording("x86_64", 0)
	for i := range MaxSampledEvents + 1 {
		many.addEvent(fmt.Sprint("group:event", i), unix.PERF_TYPE_TRACEPOINT, uint64(i), 0)
		many.sample(i+2, inUser, 1)
	}
	for want, contents := range map[string][]byte{
		"big-endian": []byte("2ELIFREP\x00\x00\x00\x00\x00\x00\x00\x68"), "since Linux 3.4": []byte("PERFFILE"), "no samples": empty.file(), "limit is 255": many.file(),
	} {
		if _, err := Read(bytes.NewReader(contents), none); !Is(contents) || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}

func TestEventsHaveTheirOwnTypesAndUnits(t *testing.T) {
	r := newRecording("x86_64", 0)
	r.addEvent("sched:sched_switch", unix.PERF_TYPE_TRACEPOINT, 316, unix.PERF_SAMPLE_RAW)
	r.addEvent("cpu_core/cycles/P", unix.PERF_TYPE_HARDWARE, 4<<32, 0)
	r.addEvent("cpu_atom/cycles:P/", unix.PERF_TYPE_HARDWARE, 8<<32, 0)
	r.addEvent("dummy:HG", unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY, 0)
	r.addEvent("instructions:u", unix.PERF_TYPE_HARDWARE, 1, 0).Bits |= unix.PerfBitExcludeKernel
	r.addEvent("instructions:k", unix.PERF_TYPE_HARDWARE, 1, 0).Bits |= unix.PerfBitExcludeUser
	r.addEvent("cpu/event=0x3c,umask=1/pp", unix.PERF_TYPE_RAW, 0x13c, 0)
	r.addEvent("cpu-clock/freq=9/", unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK, 0)
	for _, id := range []int{1, 2, 3, 4, 6, 8, 9, 99} {
		r.sample(id, inUser, 1, uint32(4), uint32(0))
	}
	r.sideBand(unix.PERF_RECORD_LOST, 0, 1, 5)
	r.sideBand(unix.PERF_RECORD_LOST_SAMPLES, 0, 5)
	c := convert(t, r.file(), none)
	const want = "samples/count=7 cpu/nanoseconds=1000 cycles/count=2000 instructions:u/count=1000 instructions:k/count=0 " +
		"cpu/event=0x3c umask=1//count=1000 cpu-clock#2/nanoseconds=1000 sched_switch/count=1000"
	if got := c.totals(); got != want {
		t.Errorf("the totals are\n%s, want\n%s", got, want)
	}
	c.expectComment("lost samples: 11")
	c.expectComment("1 samples were lost because their records are damaged")

	// A kernel that counts each event's losses reports them twice.
	r.attrs[0].Read_format = unix.PERF_FORMAT_LOST
	convert(t, r.file(), none).expectComment("lost samples: 6")
}

func TestGroupThatIsReadWithItsLeader(t *testing.T) {
	r := newRecording("x86_64", unix.PERF_SAMPLE_READ)
	r.attrs[0].Read_format = unix.PERF_FORMAT_GROUP | unix.PERF_FORMAT_ID | unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_LOST
	r.addEvent("page-faults", unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS, 0)
	for i, faults := range []int{3, 3, 10} {
		r.sample(1, inUser, 1, 2, 999, 500*(i+1), 1, 0, faults, 2, 0)
	}
	if got, want := convert(t, r.file(), none).totals(), "samples/count=5 cpu/nanoseconds=1500 page-faults/count=10"; got != want {
		t.Errorf("the totals are %s, want %s", got, want)
	}
}

func TestKernelFramesWithAndWithoutSymbols(t *testing.T) {
	const module, program = 0xffffffffc0400000, 0xffffffffc0800000
	r := newRecording("x86_64", unix.PERF_SAMPLE_CALLCHAIN)
	r.mapKernel(kernelStart, 0x1000, kernelStart, "[kernel.kallsyms]_text")
	r.mapKernel(module, 0x2000, 0, "/lib/modules/1/nf-tables.ko.xz")
	r.addBuildID(inKernel, "[kernel.kallsyms]", "0123456789abcdef")
	r.sideBand(unix.PERF_RECORD_KSYMBOL, 0, uint64(program), uint32(0x100), uint16(unix.PERF_RECORD_KSYMBOL_TYPE_BPF), uint16(0), "bpf_prog_filter")
	r.mapFile(0x1000, 0x1000, "/missing/app", 1, 1)
	r.sample(1, inKernel, module+0x10, list(contextKernel, module+0x10, kernelStart+0x110, contextDeferred, 42))
	r.sample(1, inKernel, program, list(contextKernel, program, kernelStart+0x210, kernelStart+0x110, contextDeferred, 43))
	r.sample(1, unix.PERF_RECORD_MISC_GUEST_KERNEL, kernelStart+0x110, list(1<<64+unix.PERF_CONTEXT_GUEST_KERNEL, kernelStart+0x110))
	r.sideBand(22, inUser, 42, list(0x1010, 0x1020))

	c := convert(t, r.file(), none)
	const inModule = "[truncated] app+0x20 app+0x10 [kernel.kallsyms]_text+0x110 [nf_tables]+0x10"
	c.expect(map[string]int64{inModule: 1, "[truncated] [unknown] [kernel.kallsyms]_text+0x110 [kernel.kallsyms]_text+0x210 bpf_prog_filter": 1, "[guest]": 1})
	c.expectComment("build ID 0123456789abcdef, is not the running one")
	if module, context := c.labels("module")[inModule], c.labels("context")[inModule]; module != "nf_tables" || context != "" {
		t.Errorf("the module is %q, and the context %q", module, context)
	}

	const symbols = "ffffffff81000000 T _text\nffffffff81000100 T vfs_read\nffffffff81000200 T __do_softirq\nffffffff81001000 T _etext\nffffffffc0000000 t nft_do_chain\t[nf_tables]\n"
	c = convert(t, r.file(), kernel.Options{Kallsyms: writeFile(t, t.TempDir()+"/kallsyms", []byte(symbols))})
	want := map[string]string{
		"[truncated] app+0x20 app+0x10 vfs_read nft_do_chain": "task", "[truncated] [unknown] vfs_read __do_softirq bpf_prog_filter": "softirq", "[guest]": "guest",
	}
	if got := c.labels("context"); !maps.Equal(got, want) {
		t.Errorf("the contexts are %v, want %v", got, want)
	}
}

func TestKallsymsThatTheStacksContradictIsRefused(t *testing.T) {
	r := newRecording("x86_64", unix.PERF_SAMPLE_CALLCHAIN)
	r.mapKernel(kernelStart, 0x1000, kernelStart, "[kernel.kallsyms]_text")
	const symbols = "ffffffff81000000 T _text\nffffffff810000f0 T __pfx_vfs_read\nffffffff81000100 T vfs_read\nffffffff81001000 T _etext\n"
	options := kernel.Options{Kallsyms: writeFile(t, t.TempDir()+"/kallsyms", []byte(symbols))}
	// Padding may hold a thunk that runs, but that makes no call.
	for at := uint64(kernelStart + 0xf1); at < kernelStart+0xf9; at++ {
		r.sample(1, inKernel, at, list(contextKernel, at, kernelStart+0x110))
	}
	convert(t, r.file(), options)
	for at := uint64(kernelStart + 0xf1); at < kernelStart+0xf9; at++ {
		r.sample(1, inKernel, kernelStart+0x110, list(contextKernel, kernelStart+0x110, kernelStart+0x120, at))
	}
	if _, err := Read(bytes.NewReader(r.file()), options); err == nil || !strings.Contains(err.Error(), "another build") {
		t.Errorf("the error is %v", err)
	}
}

func TestLabelsThatTheRecordsGive(t *testing.T) {
	r := newRecording("x86_64", 0)
	r.addEvent("syscalls:sys_enter_dup", unix.PERF_TYPE_TRACEPOINT, 7, unix.PERF_SAMPLE_CPU|unix.PERF_SAMPLE_CGROUP)
	r.sideBand(unix.PERF_RECORD_CGROUP, 0, 5, "/system.slice/app.service")
	r.sideBand(unix.PERF_RECORD_COMM, 0, r.pid, r.pid, "app")
	for _, at := range []uint64{2e9, 2e9 + 25e6} {
		r.records = append(r.records, record(unix.PERF_RECORD_SAMPLE, inUser, 2, 1, r.pid, r.pid, at, 3, 1, 5))
	}
	last := convert(t, r.file(), none).Sample[1]
	const want = "map[cgroup:[/system.slice/app.service] comm:[app] context:[user] module:[user] module_kind:[user] syscall:[dup] systemd_unit:[app.service] thread:[app]] " +
		"map[cpu:[3] pid:[77] tid:[77] time:[20000000]]"
	if got := fmt.Sprint(last.Label, last.NumLabel); got != want {
		t.Errorf("the labels are\n%s, want\n%s", got, want)
	}
}

var publicFiles = flag.String("perfdata", "", "a `folder` of recordings, with a samples.tsv of their names and perf's counts")

func TestCountsOfOtherReleases(t *testing.T) {
	if *publicFiles == "" {
		t.Skip("needs -perfdata")
	}
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(*publicFiles, "samples.tsv"))))) {
		fields := strings.Fields(line)
		got := convert(t, must(os.ReadFile(filepath.Join(*publicFiles, fields[0]))), none).totals()
		if !strings.HasPrefix(got, "samples/count="+fields[1]+" ") {
			t.Errorf("%s has %s, want %s samples", fields[0], got, fields[1])
		}
	}
}
