package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/recorder"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/top"
)

const (
	minInterval = 100 * time.Millisecond
	// maxIntervalsInWindow bounds the work of a refresh, which adds up every interval of the window again.
	maxIntervalsInWindow = 600
)

type topFlags struct {
	samplingFlags
	by                         choiceFlag[stacks.By]
	value                      choiceFlag[stacks.Value]
	filters                    filterFlags
	interval, window, duration durationFlag
	limit                      uint
	plain                      bool
}

func newTopCommand(con *console) *cobra.Command {
	f := topFlags{interval: durationFlag(2 * time.Second), window: durationFlag(10 * time.Second)}
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Watch modules, subsystems, functions and processes live",
		Long: `Watch modules, subsystems, functions and processes live.

  sudo kprof top                             the whole machine
  sudo kprof top -p 1234 --value wall        one process, working and waiting
  sudo kprof top -e locks,allocs             contended locks, and who allocates
  sudo kprof top --process fio --by thread   one program's threads
  sudo kprof top --by function -d 1m > log   a plain table every two seconds

Enter opens a module's functions, and then a function's callers; Esc goes back.
Tab or 1 to 5 chooses the table, and g any label. f keeps only a row's stacks,
x hides them, and u undoes that. v weighs by the next event, ? lists every key,
and q quits.`,
		Args: noFileOrCommand,
		RunE: func(*cobra.Command, []string) error { return f.run(con) },
	}
	flags := cmd.Flags()
	f.register(flags, 99)
	registerBy(flags, &f.by)
	registerValue(flags, &f.value)
	f.filters.register(flags)
	refuseRange(flags)
	flags.VarP(&f.interval, "interval", "i", "refresh this often")
	flags.Var(&f.window, "window", "add up this much of the past on the screen")
	flags.VarP(&f.duration, "duration", "d", "stop after this long (default: at q or Ctrl-C)")
	flags.BoolVar(&f.plain, "plain", false, "print a table for each interval, as is done when not on a terminal")
	flags.UintVarP(&f.limit, "limit", "n", 20, "show `N` rows of a plain table, or with 0 all")
	return cmd
}

// noFileOrCommand refuses the arguments that the other views and record would take.
func noFileOrCommand(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageErrorf("top shows what is running now, and takes no argument such as %q; use kprof report FILE, or kprof record -- COMMAND", args[0])
	}
	return nil
}

func (f *topFlags) run(con *console) error {
	if err := f.by.value.Check(stacks.Recordable()); err != nil {
		return err
	}
	for _, condition := range f.filters.filter.Where {
		if err := stacks.CheckLabel(condition.Label, stacks.Recordable()); err != nil {
			return usageError{err}
		}
	}
	terminal, height := stdoutTerminal()
	o := top.Options{
		Options: report.Options{Value: f.chosenValue(), Limit: int(f.limit), Terminal: terminal},
		Filter:  f.filters.filter, Interval: time.Duration(f.interval), Window: time.Duration(f.window),
	}
	if f.flags.Changed("by") {
		o.By = f.by.value
	}
	if err := f.recordValue(o.Value); err != nil {
		return usageError{err}
	}
	config, err := f.config(con)
	switch {
	case err != nil:
		return err
	case o.Interval < minInterval:
		return usageErrorf("--interval must be at least %v", minInterval)
	case o.Window/o.Interval > maxIntervalsInWindow:
		return usageErrorf("--window may be at most %d intervals; give a longer --interval", maxIntervalsInWindow)
	case o.Value == stacks.Wall && !config.Sampler.Has(sampler.Clock):
		return usageErrorf("%s cannot be added to waiting time; use --value cpu or off-cpu", config.Sampler.Events[0].Name)
	}
	if f.plain || height == 0 || !term.IsTerminal(int(os.Stdin.Fd())) || os.Getenv("TERM") == "dumb" {
		return f.sample(config, func(ctx context.Context, source top.Source) error { return top.Print(ctx, os.Stdout, source, o) })
	}

	// Warnings go to the screen's last line, and again to standard error once it is visible.
	onScreen := make(chan string, 16)
	show := func(notice string) {
		select {
		case onScreen <- notice:
		default:
		}
	}
	var warnings []string
	var warning sync.Mutex
	config.Warn = func(format string, args ...any) {
		warning.Lock()
		defer warning.Unlock()
		warnings = append(warnings, fmt.Sprintf(format, args...))
		show("Warning: " + warnings[len(warnings)-1])
	}
	config.Servers = debugfile.ClientFromEnvironment(show)
	err = f.sample(config, func(ctx context.Context, source top.Source) error {
		source.Notices = onScreen
		return top.Explore(ctx, source, o)
	})
	for _, warning := range warnings {
		con.warnf("%s", warning)
	}
	return err
}

// chosenValue is --value, or else the event that a label of --by or --where belongs to, or else "".
func (f *topFlags) chosenValue() stacks.Value {
	value := cmp.Or(f.value.value, f.by.value.Value())
	for _, condition := range f.filters.filter.Where {
		if !condition.Not {
			value = cmp.Or(value, stacks.By(condition.Label).Value())
		}
	}
	return value
}

// recordValue turns on what a value needs, so that --value locks alone is enough. It leaves a list of -e as it is.
func (f *topFlags) recordValue(value stacks.Value) error {
	switch value = value.Main(); value {
	case "", stacks.CPU, stacks.Samples:
	case stacks.OffCPU, stacks.Wall, schema.TypeOffCPU:
		f.offCPU = true
	default:
		events := map[stacks.Value]string{stacks.Locks: schema.EventLocks, stacks.Allocs: schema.EventAllocs, stacks.Pages: schema.EventPages}
		if !f.flags.Changed("event") {
			return f.flags.Set("event", cmp.Or(events[value], string(value)))
		}
	}
	return nil
}

// sample records for as long as view runs, and tells it to stop at a signal or when the time is up.
func (f *topFlags) sample(config recorder.Config, view func(context.Context, top.Source) error) error {
	endings := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) {
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	defer stop()
	rec, err := openRecorder(config)
	if err != nil {
		return err
	}
	defer rec.Close()
	window, err := rec.Start()
	if err != nil {
		return err
	}
	restore := tuneThreads()
	defer restore()
	defer watchChildren(&config)()
	if f.duration > 0 {
		defer time.AfterFunc(time.Duration(f.duration), stop).Stop()
	}
	cut := func() *profile.Profile {
		var result recorder.Result
		result, window = window.Cut()
		return result.Profile
	}
	return view(ctx, top.Source{Cut: cut, Ended: rec.Done()})
}
