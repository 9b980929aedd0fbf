package main

import (
	"os"
	"strconv"

	"github.com/google/pprof/profile"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
)

// viewFlags choose what to look at, alike in every view of saved profiles.
type viewFlags struct {
	filterFlags
	inputFlags
	value     choiceFlag[stacks.Value]
	tagger    func(*profile.Profile) func(*profile.Sample, []*profile.Location) int // for stacks.Builder; may be nil
	tagsLines func() bool
}

func (f *viewFlags) register(flags *pflag.FlagSet) {
	registerValue(flags, &f.value)
	f.filterFlags.register(flags)
	f.registerRange(flags)
	f.inputFlags.register(flags)
}

func registerValue(flags *pflag.FlagSet, value *choiceFlag[stacks.Value]) {
	value.parse = func(name string) (stacks.Value, error) { return stacks.Value(name), nil }
	flags.Var(value, "value", "`WHAT` to weigh: cpu, off-cpu, wall for both, or any event or sample type (default: the first event)")
}

// load adds up the profiles, and returns them unfiltered. They have the labels that the filter needs, and those that keep accepts.
func (f *viewFlags) load(con *console, paths []string, keep func(label string) bool) (*stacks.Set, error) {
	sum := f.newBuilder(keep)
	if err := f.read(con, paths, sum.AddStream); err != nil {
		return nil, err
	}
	return sum.Set(), nil
}

func (f *viewFlags) newBuilder(keep func(label string) bool) *stacks.Builder {
	sum := stacks.NewBuilder()
	sum.Tagger, sum.TagsLines = f.tagger, f.tagsLines
	sum.Keep = func(label string) bool { return f.filter.Needs(label) || keep != nil && keep(label) }
	return sum
}

// read lets --value say what the counts of folded stacks are.
func (f *viewFlags) read(con *console, paths []string, add func(pprof.Stream) error) error {
	f.folded.Value = string(f.value.value)
	return f.inputFlags.read(con, paths, add)
}

// tableFlags shape a table, alike in report and diff.
type tableFlags struct {
	by    choiceFlag[stacks.By]
	json  bool
	limit uint
	flags *pflag.FlagSet
}

func (f *tableFlags) register(flags *pflag.FlagSet) {
	f.flags = flags
	registerBy(flags, &f.by)
	flags.BoolVar(&f.json, "json", false, "write JSON")
	flags.UintVarP(&f.limit, "limit", "n", 0, "show `N` rows of a table, or with 0 all (default: a screenful on a terminal, else all)")
}

func registerBy(flags *pflag.FlagSet, by *choiceFlag[stacks.By]) {
	by.value, by.parse = stacks.ByModule, stacks.ParseBy
	flags.Var(by, "by", "the `ROWS`: module, subsystem, function, process, callsite, binary, line, address, or any label, such as thread, syscall or lock")
}

// needs reports whether the table reads a label.
func (f *tableFlags) needs(label string) bool { return label == string(f.by.value) }

// options fits a report to standard output.
func (f *tableFlags) options() report.Options {
	terminal, height := stdoutTerminal()
	o := report.Options{By: f.by.value, Limit: int(f.limit), Terminal: terminal}
	if !f.flags.Changed("limit") && !f.json && height > 0 {
		o.Height = max(height-1, 1) // the prompt follows
	}
	return o
}

// stdoutTerminal describes standard output. The height is 0 unless that is a terminal.
func stdoutTerminal() (t report.Terminal, height int) {
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if columns, _ := strconv.Atoi(os.Getenv("COLUMNS")); columns > 0 {
		width = columns
	}
	t = report.Terminal{Width: max(width, 0), Colour: err == nil && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
	return t, max(height, 0)
}

// choiceFlag is a flag that is checked as it is parsed.
type choiceFlag[T ~string] struct {
	value T
	parse func(string) (T, error)
}

func (f *choiceFlag[T]) String() string { return string(f.value) }
func (f *choiceFlag[T]) Type() string   { return "string" }

func (f *choiceFlag[T]) Set(s string) (err error) {
	f.value, err = f.parse(s)
	return err
}
