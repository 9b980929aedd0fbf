package pprofout

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

var (
	core    = &Mapping{File: "[kernel.kallsyms]_text", Module: schema.ModuleCore, Kind: schema.KindCore, BuildID: "abcd", Start: 1 << 63, Limit: 1<<63 + 1<<20}
	program = &Mapping{File: "/bin/app", Module: schema.ModuleUser, Kind: schema.KindUser, Start: 0x1000, Limit: 0x2000, IsProgram: true}
)

func module(kind string, names ...string) *Mapping {
	return &Mapping{File: schema.ModuleMapping(names), Module: schema.ModuleLabel(names), Kind: kind, Modules: []schema.Module{{Name: names[0], Kind: kind}}}
}

var frames = func() map[string]*Frame {
	all := map[string]*Frame{schema.Truncated: {Lines: []Line{{Name: schema.Truncated}}}}
	for i, f := range []struct {
		name, subsystem string
		mapping         *Mapping
	}{
		{"memcpy", "arch/x86", core}, {"vfs_write", "fs", core}, {"tcp_rcv", "net/ipv4", core}, {"__do_softirq", "kernel", core},
		{"__schedule", "kernel/sched", core}, {"schedule_timeout", "kernel/time", core},
		{"ext4_write.cold", "fs/ext4", module(schema.KindBuiltin, "ext4")}, {"jbd2_wait", "fs/jbd2", module(schema.KindBuiltin, "jbd2")},
		{"lio_send", "drivers/net", module(schema.KindLoadable, "liquidio", "liquidio_vf")}, {"bpf_prog_1", "", module(schema.KindBPF, "bpf")},
		{"main", "", program},
	} {
		address := 1<<63 + 0x100*uint64(i)
		if f.mapping == program {
			address = program.Limit
		}
		all[f.name] = &Frame{Address: address, Mapping: f.mapping, Lines: []Line{{Name: strings.TrimSuffix(f.name, ".cold"), SystemName: f.name}}, Start: address - 8, Size: 8, Subsystem: f.subsystem, Helper: f.name == "memcpy"}
	}
	return all
}()

func written(t *testing.T, stack string, task Task, waiting bool) *profile.Profile {
	row := Row{Trace: &Trace{Task: task}, Waiting: waiting, Values: []int64{1}}
	for name := range strings.FieldsSeq(stack) {
		row.Frames = append(row.Frames, frames[name])
	}
	var file bytes.Buffer
	if err := Build(&Recording{ValueTypes: []schema.ValueType{schema.Samples}, Main: schema.Samples, OfProgram: true, Rows: []Row{row}}).Write(&file); err != nil {
		t.Fatal(err)
	}
	p, err := profile.Parse(&file)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestWhoIsCharged(t *testing.T) {
	for _, c := range []struct{ stack, state, want string }{
		{"main", "", "user user "},
		{"vfs_write main", "", "vmlinux core fs"},
		{"memcpy ext4_write.cold vfs_write main", "", "ext4 builtin fs/ext4"},
		{"jbd2_wait ext4_write.cold", "", "jbd2 builtin fs/jbd2"},
		{"tcp_rcv __do_softirq ext4_write.cold", "", "vmlinux core net/ipv4"},
		{"lio_send __do_softirq ext4_write.cold", "", "liquidio:liquidio_vf loadable drivers/net"},
		{"bpf_prog_1 tcp_rcv", "", "bpf bpf "},
		{"memcpy", "", "vmlinux core arch/x86"},
		{"__schedule jbd2_wait", "", "jbd2 builtin kernel/sched"},
		{"__schedule schedule_timeout jbd2_wait", "sleeping", "jbd2 builtin fs/jbd2"},
	} {
		labels := written(t, c.stack, Task{}, c.state != "").Sample[0].Label
		got := labels[schema.LabelModule][0] + " " + labels[schema.LabelModuleKind][0] + " " + strings.Join(labels[schema.LabelSubsystem], "")
		if got != c.want {
			t.Errorf("%s: %q, want %q", c.stack, got, c.want)
		}
	}
}

func TestProfileIsCompleteInItself(t *testing.T) {
	p := written(t, "ext4_write.cold vfs_write main [truncated]", Task{Comm: "a\xffb"}, false)
	sample := p.Sample[0]
	if f := sample.Location[0].Line[0].Function; f.Name != "ext4_write" || f.SystemName != "ext4_write.cold" {
		t.Errorf("the leaf is %+v", f)
	}
	if p.Mapping[0].File != program.File || len(sample.NumLabel[schema.LabelPID]) != 1 || sample.Label[schema.LabelComm][0] != `a\xffb` {
		t.Errorf("mapping %v, labels %v and %v", p.Mapping[0], sample.Label, sample.NumLabel)
	}
	for _, location := range sample.Location[:3] {
		if m := location.Mapping; !m.HasFunctions || location.Address < m.Start || location.Address >= m.Limit || m.File == "[ext4]" && m.BuildID != "" {
			t.Errorf("%#x is in %+v", location.Address, m)
		}
	}
	if notes := schema.ParseComments(p.Comments); len(notes.Modules) != 1 || len(notes.Functions) != 3 {
		t.Errorf("the comments are %q", p.Comments)
	}
}
