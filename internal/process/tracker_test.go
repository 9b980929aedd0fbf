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

	"github.com/kprof/kprof/internal/base/workers"
	"github.com/kprof/kprof/internal/objfile/elffile"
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
	for _, m := range list {
		got = append(got, fmt.Sprintf("%x+%x %x %d %q %v", m.Start, m.End-m.Start, m.Offset, m.Inode, m.Path, m.IsAnonymous()))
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
		list := slices.Collect(newMappings(parsed).all())
		for i, m := range list {
			if m.Start >= m.End || i > 0 && list[i-1].End > m.Start {
				t.Fatalf("out of order: %+v", list)
			}
		}
	})
}

// testTracker runs a Tracker on the live machine, with no side-band events but those that a test gives it.
type testTracker struct {
	*Tracker
	live *Live
}

func newTestTracker() testTracker {
	clock := event.NewClock()
	live := NewLive(clock, new(elffile.Mapper))
	hooks := Hooks{Retired: func(*Process) {}, Replaced: func(*Process, uint64, uint64) {}, Closed: func(*File) {}, Hurry: func() {}}
	return testTracker{NewTracker(live, clock, workers.NewPool(), hooks), live}
}

func (t testTracker) await(job *workers.Job) {
	for job.Pending() {
		<-t.pool.Ready()
		t.pool.Deliver()
		t.finishReadings(t.clock.Now())
	}
}

func (t testTracker) find(view View, address uint64) *Mapping {
	for {
		mapping, job := t.Find(&view, address)
		if job == nil {
			return mapping
		}
		t.await(job)
	}
}

// The model is each process's list of mappings in the order made, searched from the newest.
func TestFindAgreesWithALinearScan(t *testing.T) {
	const firstPID, pids, span = 5 << 20, 4, 64 // above any real PID
	random, tracker := rand.New(rand.NewPCG(3, 4)), newTestTracker()
	model := map[uint32][]event.SideBand{}
	for step := range 3000 {
		start := random.Uint64N(span)
		e := event.SideBand{
			Kind: event.Map, PID: firstPID + random.Uint32N(pids), Parent: firstPID + random.Uint32N(pids), Name: fmt.Sprint(step),
			Region: event.Region{Start: start, End: start + 1 + random.Uint64N(12), Offset: random.Uint64N(99), Inode: 1},
		}
		switch roll := random.IntN(20); {
		case roll == 0:
			e.Kind, model[e.PID] = event.Exec, nil
		case roll < 3 && e.PID != e.Parent:
			e.Kind, model[e.PID] = event.Fork, slices.Clone(model[e.Parent])
		default:
			model[e.PID] = append(model[e.PID], e)
		}
		tracker.Apply(&e)

		pid, address := firstPID+random.Uint32N(pids), random.Uint64N(span)
		var got, want string
		if m := tracker.find(tracker.Process(pid, pid).View(), address); m != nil {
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

func TestMapsAreNotTrustedPastALaterEvent(t *testing.T) {
	pid, code := uint32(os.Getpid()), uint64(reflect.ValueOf(parseMaps).Pointer())
	// The events come after the sample, and before /proc is read.
	find := func(later ...event.SideBand) *Mapping {
		tracker := newTestTracker()
		view := tracker.Process(pid, pid).View()
		for _, e := range later {
			tracker.Apply(&e)
		}
		return tracker.find(view, code)
	}
	if program, _ := os.Executable(); find() == nil || find().Path != program {
		t.Errorf("own code is in %+v", find())
	}
	if find(event.SideBand{Kind: event.Exec, PID: pid}) != nil || find(event.SideBand{Kind: event.Map, PID: pid, Region: event.Region{Start: code, End: code + 1}}) != nil {
		t.Error("a mapping of the future was used")
	}
}

func TestReadingIsDroppedIfAnExecOvertakesIt(t *testing.T) {
	pid, code := uint32(os.Getpid()), uint64(reflect.ValueOf(parseMaps).Pointer())
	tracker := newTestTracker()
	view := tracker.Process(pid, pid).View()
	tracker.Find(&view, code)
	tracker.Apply(&event.SideBand{Kind: event.Exec, PID: pid})
	if m := tracker.find(view, code); m != nil {
		t.Errorf("%s was used, which may be the next program's", m.Path)
	}
}

func TestLostMappingsAreMadeUpFor(t *testing.T) {
	const ended, swapping = 5 << 20, 5<<20 + 1 // above any real PID
	alive, code := uint32(os.Getpid()), uint64(reflect.ValueOf(parseMaps).Pointer())
	tracker := newTestTracker()
	for _, pid := range []uint32{alive, ended, swapping} {
		tracker.Apply(&event.SideBand{Kind: event.Exec, PID: pid})
	}
	for _, pid := range []uint32{alive, ended, swapping, swapping} {
		tracker.Apply(&event.SideBand{Kind: event.Map, PID: pid, Name: "/old", Region: event.Region{Start: code, End: code + 1, Inode: 1}})
	}
	tracker.Apply(&event.SideBand{Kind: event.MapGap})

	program, _ := os.Executable()
	for pid, want := range map[uint32]string{alive: program, ended: "/old", swapping: ""} {
		var got string
		if m := tracker.find(tracker.Process(pid, pid).View(), code); m != nil {
			got = m.Path
		}
		if got != want {
			t.Errorf("process %d has %q, want %q", pid, got, want)
		}
	}
}

func TestEndedProcessesAndTheirFilesAreLetGo(t *testing.T) {
	const pid = 5 << 20
	tracker, closed := newTestTracker(), 0
	tracker.hooks.Closed = func(*File) { closed++ }
	own, _ := tracker.live.readMaps(uint32(os.Getpid()))
	region := event.Region{Start: 1, End: 2, Device: own[0].Device, Inode: own[0].Inode}
	tracker.Apply(&event.SideBand{Kind: event.Map, Time: tracker.clock.Now(), PID: pid, Name: own[0].Path, Region: region})
	p := tracker.Process(pid, pid)
	mapping := tracker.find(p.View(), 1)
	_, job, _ := tracker.File(p, mapping)
	tracker.await(job)
	if file, _, err := tracker.File(p, mapping); file == nil {
		t.Fatal(err)
	}
	tracker.Advance(2 * fileIdleTime)
	if closed != 0 {
		t.Error("a file in use was closed")
	}
	tracker.Apply(&event.SideBand{Kind: event.Exit, Time: 2 * fileIdleTime, PID: pid})
	tracker.Advance(4 * fileIdleTime)
	if closed != 1 || len(tracker.processes)+len(tracker.files.byNumber) != 0 {
		t.Errorf("%d files were closed, and %d processes are left", closed, len(tracker.processes))
	}
}

func TestChildOfARetiredParentIsAskedAtOnce(t *testing.T) {
	const parent = 5 << 20 // above any real PID
	child, code := uint32(os.Getpid()), uint64(reflect.ValueOf(parseMaps).Pointer())
	tracker := newTestTracker()
	tracker.Apply(&event.SideBand{Kind: event.Fork, PID: child, Parent: parent})
	tracker.Apply(&event.SideBand{Kind: event.Exec, PID: parent})
	if tracker.find(tracker.Process(child, child).View(), code) == nil {
		t.Error("the child's first look-up found none of what it inherited")
	}
}
