package top

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/formats/input"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

var twoWindows = Options{Options: report.Options{By: stacks.ByModule, Value: stacks.CPU}, Interval: time.Second, Window: 2 * time.Second}

type screen struct {
	*testing.T
	*model
}

func newScreen(t *testing.T, rows ...stackstest.Row) screen {
	s := screen{t, newModel(twoWindows)}
	s.Update(tea.WindowSizeMsg{Width: 100, Height: 24})
	s.Update(stackstest.Profile(rows...))
	return s
}

// Update also runs the command that it gets back, as the program would.
func (s screen) Update(message tea.Msg) {
	if _, command := s.model.Update(message); command != nil && s.failure == nil {
		s.Update(command())
	}
}

// press takes keys separated by spaces.
func (s screen) press(keys string) {
	for key := range strings.FieldsSeq(keys) {
		code, named := map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "down": tea.KeyDown, "end": tea.KeyEnd, "tab": tea.KeyTab}[key]
		if named {
			s.Update(tea.KeyPressMsg{Code: code})
		} else {
			s.Update(tea.KeyPressMsg{Code: rune(key[0]), Text: key})
		}
	}
}

func (s screen) expect(pattern string) {
	s.Helper()
	if content := s.View().Content; !regexp.MustCompile("(?m)" + pattern).MatchString(content) {
		s.Fatalf("%q is not on the screen:\n%s", pattern, content)
	}
}

func TestDrillDown(t *testing.T) {
	s := newScreen(t, stackstest.Mixed()...)
	s.press("down")
	s.expect(`^> +250 ms +25.0% +400 ms +40.0% .* ext4 +built-in`)
	s.press("enter")
	s.expect(`module ext4 › Functions *\n.*\n>.* memcpy .*\n.* jbd2_journal_stop .*\n.* ext4_sync_file .*\n.* ext4_writepages .*\n\n`)
	s.press("enter")
	s.expect(`Callers of memcpy *\n.*CALLER.*\n> +250 ms .* ext4_writepages`)
	s.press("enter")
	s.expect(`Callers of memcpy ← ext4_writepages *\n.*\n>.* ext4_sync_file`)
	s.press("enter enter enter enter enter enter enter")
	s.expect(`^>.*\[no caller\]`)
	s.press(strings.Repeat("esc ", 12))
	s.expect(`^>.* ext4 +built-in`)

	s.press("4 down enter")
	s.expect(`process server › Functions *\n.*\n>.* nft_do_chain`)
	s.press("tab tab tab")
	s.expect(`SUBSYSTEM`)
}

func TestSortFilterAndValue(t *testing.T) {
	s := newScreen(t, stackstest.Mixed()...)
	s.press("3 s")
	s.expect(`sorted by total *\n.*\n>.* main `)
	s.press("s")
	s.expect(`^>.* asm_common_interrupt `)
	s.press("s / J b q esc / J b enter")
	s.expect(`filter: Jb *\n.*\n>.* jbd2_journal_stop .*\n\n`)
	s.press("v")
	s.expect(`^> +3.00 s +75.0% .*░ +jbd2_log_wait_commit`)
}

func TestWindowRollsAndPauses(t *testing.T) {
	s := newScreen(t, stackstest.Stack("first", 1))
	s.Update(stackstest.Profile(stackstest.Stack("second", 10)))
	s.press("3 down p")
	s.Update(stackstest.Profile(stackstest.Stack("first", 100)))
	s.expect(`\[paused\]: .* in 11 samples`)
	s.expect(`second .*\n>.* first `)
	s.press("p")
	s.expect(`top: .* in 110 samples`)
	s.expect(`^>.* first .*\n.* second `)
}

func TestKeysDoNotWaitForASum(t *testing.T) {
	s := newScreen(t, stackstest.Stack("first", 1))
	_, slowSum := s.model.Update(stackstest.Profile(stackstest.Stack("second", 10)))
	s.Update(stackstest.Profile(stackstest.Stack("third", 100)))
	s.press("3")
	s.expect(`in 1 sample(.*\n)+>.* first `)
	s.Update(slowSum())
	s.expect(`in 110 samples`)
}

func TestEverySizeHoldsOnlyText(t *testing.T) {
	s := newScreen(t, append(stackstest.Mixed(), stackstest.HostileRows()...)...)
	for _, size := range []tea.WindowSizeMsg{{Width: 80, Height: 24}, {Width: 30, Height: 8}, {Width: 3, Height: 1}} {
		s.Update(size)
		for key := range strings.FieldsSeq("1 end enter 2 end 3 end enter 4 end f u enter 5 end / x esc") {
			s.press(key)
			lines := s.lines()
			if len(lines) != size.Height || size.Height > otherLines && len(s.rows.Rows) > 0 && !strings.Contains(s.View().Content, "\n> ") {
				t.Errorf("at %v, after %s: %q", size, key, lines)
			}
			for _, line := range lines {
				if text.Width(line) > size.Width || text.Printable(line) != line {
					t.Errorf("at %v, after %s: %q", size, key, line)
				}
			}
		}
	}
}

func TestSaveKeepsCallSitesAndLosses(t *testing.T) {
	t.Chdir(t.TempDir())
	s := screen{t, newModel(twoWindows)}
	s.press("w")
	for range 2 {
		p := stackstest.Profile(stackstest.Stack("ext4`caller ext4`callee", 5))
		p.Comments = append(p.Comments, "lost samples: 3")
		s.Update(p)
	}
	s.press("w")
	s.expect("Saved kprof-20260131T030000.000Z.pb.gz")
	paths, _ := filepath.Glob("*")
	sum := stacks.NewBuilder()
	err := input.Load(paths, input.Range{}, input.Options{Warn: t.Errorf}, sum.AddStream)
	set := sum.Set()
	if err != nil {
		t.Fatal(err)
	}
	row := set.Tally(stacks.CPU, stacks.ByCallSite.Grouping())[0]
	if row.CallSite != "caller+0x2a/0x100" || row.Self.Samples != 10 || set.Lost != 6 || set.Duration != 20*time.Second {
		t.Errorf("got %+v, %d lost, in %v", row, set.Lost, set.Duration)
	}
}

func TestViewConservesTotals(t *testing.T) {
	rows := stackstest.Random(rand.New(rand.NewPCG(7, 0)), 500, 16)
	var want stacks.Weight
	for _, row := range rows {
		want.Add(stacks.Weight{Samples: row.Samples, On: row.Samples * 1e7, Off: int64(row.Waited)})
	}
	self := func(s screen) (sum stacks.Weight) {
		for _, row := range s.rows.Rows {
			sum.Add(row.Self)
		}
		return sum
	}
	s := newScreen(t, rows...)
	s.press("v v")
	for _, tab := range []string{"1", "2", "3", "4", "5"} {
		s.press(tab)
		if self(s) != want {
			t.Errorf("tab %s has %v, want %v", tab, self(s), want)
		}
		// Below a row is its total. Below a call site is all of its function.
		for opened := s.rows.Rows[0]; tab != "5" && len(s.levels) < 4 && opened.Key != noCaller; opened = s.rows.Rows[0] {
			narrowed := s.level().within == stacks.ByModule && len(s.level().callees) == 0 // to the calls below its entry
			s.press("enter")
			if self(s) != opened.Total && !narrowed {
				t.Errorf("%s has %v, want %v", s.level().trail(), self(s), opened.Total)
			}
		}
	}
}

func TestPrintEndsWithTheSource(t *testing.T) {
	ended, cuts := make(chan struct{}), 0
	cut := func() *profile.Profile {
		cuts++
		if cuts == 2 {
			close(ended)
		}
		return stackstest.Profile(stackstest.Mixed()...)
	}
	o := twoWindows
	o.Interval, o.Filter.Modules = time.Millisecond, []string{"jbd2"}
	var out strings.Builder
	if err := Print(context.Background(), &out, Source{Cut: cut, Ended: ended}, o); err != nil {
		t.Fatal(err)
	}
	if tables := strings.Count(out.String(), "Through jbd2 (built-in): 150 ms"); tables != cuts || cuts < 3 {
		t.Errorf("%d cuts gave:\n%s", cuts, &out)
	}
}
