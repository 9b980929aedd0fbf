package process

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/sampler/event"
)

const sampleMaps = `00400000-00401000 r--p 00000000 fe:01 12                         /bin/data
00401000-00402000 r-xp 00001000 fe:01 12                         /bin/two  spaces\012 (deleted)
7f0000000000-7f0000001000 rwxp 00000000 00:00 0 
7ffd00000000-7ffd00002000 r-xp 00000000 00:00 0                          [vdso]
`

func TestParseMaps(t *testing.T) {
	list, err := parseMaps(strings.NewReader(sampleMaps), 0)
	var got []string
	for m := range list.all() {
		got = append(got, fmt.Sprintf("%x+%x %x %d %q %v", m.Start, m.End-m.Start, m.Offset, m.inode, m.Path, m.IsAnonymous()))
	}
	want := []string{`401000+1000 1000 12 "/bin/two  spaces\n" false`, `7f0000000000+1000 0 0 "" true`, `7ffd00000000+2000 0 0 "[vdso]" false`}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzMaps(f *testing.F) {
	f.Add([]byte(sampleMaps))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, _ := parseMaps(bytes.NewReader(data), 0)
		list := slices.Collect(parsed.all())
		for i, m := range list {
			if m.Start >= m.End || i > 0 && list[i-1].End > m.Start {
				t.Fatalf("out of order: %+v", list)
			}
		}
	})
}

func quietTracker(t *testing.T, upcoming ...event.Change) *Tracker {
	return NewTracker(new(deadline.Guard), Hooks{
		Upcoming: func(uint32) []event.Change { return upcoming },
		Retired:  func(*Process) {}, Replaced: func(*Process, uint64, uint64) {}, Closed: func(*File) {}, Warn: t.Errorf,
	})
}

// The model is each process's list of mappings in the order made, searched from the newest.
func TestFindAgreesWithALinearScan(t *testing.T) {
	const firstPID, pids, span = 5 << 20, 4, 64 // above any real PID
	random, tracker := rand.New(rand.NewPCG(3, 4)), quietTracker(t)
	model := map[uint32][]event.Change{}
	for step := range 3000 {
		start := random.Uint64N(span)
		change := event.Change{
			Kind: event.Map, PID: firstPID + random.Uint32N(pids), Parent: firstPID + random.Uint32N(pids), Name: fmt.Sprint(step),
			Region: event.Region{Start: start, End: start + 1 + random.Uint64N(12), Offset: random.Uint64N(99), Inode: 1},
		}
		switch roll := random.IntN(20); {
		case roll == 0:
			change.Kind, model[change.PID] = event.Exec, nil
		case roll < 3 && change.PID != change.Parent:
			change.Kind, model[change.PID] = event.Fork, slices.Clone(model[change.Parent])
		default:
			model[change.PID] = append(model[change.PID], change)
		}
		tracker.Apply(&change)

		pid, address := firstPID+random.Uint32N(pids), random.Uint64N(span)
		var got, want string
		if m := tracker.Find(tracker.Process(pid, pid), address); m != nil {
			got = fmt.Sprint(m.Path, "@", address-m.Start+m.Offset)
		}
		for _, made := range model[pid] {
			if made.Start <= address && address < made.End {
				want = fmt.Sprint(made.Name, "@", address-made.Start+made.Offset)
			}
		}
		if got != want {
			t.Fatalf("step %d: %d is in %q, want %q", step, address, got, want)
		}
	}
}

func TestMapsAreNotTrustedPastAnUpcomingChange(t *testing.T) {
	pid, code := uint32(os.Getpid()), uint64(reflect.ValueOf(parseMaps).Pointer())
	find := func(upcoming ...event.Change) *Mapping {
		tracker := quietTracker(t, upcoming...)
		return tracker.Find(tracker.Process(pid, pid), code)
	}
	if program, _ := os.Executable(); find() == nil || find().Path != program {
		t.Errorf("own code is in %+v", find())
	}
	if find(event.Change{Kind: event.Exec}) != nil || find(event.Change{Kind: event.Map, Region: event.Region{Start: code, End: code + 1}}) != nil {
		t.Error("a mapping of the future was used")
	}
}

func TestEndedProcessesAndTheirFilesAreLetGo(t *testing.T) {
	const pid = 5 << 20
	tracker, closed := quietTracker(t), 0
	tracker.hooks.Closed = func(*File) { closed++ }
	own, _ := readMaps(tracker.guard, uint32(os.Getpid()))
	m := slices.Collect(own.all())[0]
	tracker.Apply(&event.Change{Kind: event.Map, Time: event.Now(), PID: pid, Name: m.Path, Region: event.Region{Start: 1, End: 2, Device: m.device, Inode: m.inode}})
	p := tracker.Process(pid, pid)
	if file, err := tracker.File(p, tracker.Find(p, 1)); file == nil {
		t.Fatal(err)
	}
	if tracker.Expire(2 * fileIdleTime); closed != 0 {
		t.Error("a file in use was closed")
	}
	tracker.Apply(&event.Change{Kind: event.Exit, Time: 2 * fileIdleTime, PID: pid})
	if tracker.Expire(4 * fileIdleTime); closed != 1 || len(tracker.processes)+len(tracker.files.byNumber) != 0 {
		t.Errorf("%d files were closed, and %d processes are left", closed, len(tracker.processes))
	}
}
