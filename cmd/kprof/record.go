package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/process/command"
	"github.com/kprof/kprof/internal/recorder"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/view/output"
	"github.com/kprof/kprof/internal/view/summary"
)

type recordFlags struct {
	samplingFlags
	duration durationFlag
	outputs  []string
	format   string
	quiet    bool
}

func newRecordCommand(con *console) *cobra.Command {
	var f recordFlags
	cmd := &cobra.Command{
		Use:   "record [flags] [-- COMMAND [ARG]...]",
		Short: "Sample stacks and write a profile (the default command)",
		Long: `Sample kernel and user stacks, and write a profile.

  sudo kprof record -d 10s                    the whole machine, to cpu.pb.gz
  sudo kprof record -p 1234 -o app.html       one process until Ctrl-C, as a flame graph
  sudo kprof record -F 999 -- make -j8        a command and all that it starts
  sudo kprof record --off-cpu -- sync         with the time that it waits
  sudo kprof record -e locks,allocs -d 10s    who waits for locks, and who allocates
  sudo kprof record --cgroup /system.slice/nginx.service -d 1m

With a command, kprof exits with that command's status.`,
		RunE: func(_ *cobra.Command, args []string) error { return f.run(con, args) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	flags.VarP(&f.duration, "duration", "d", "record for this `TIME`, such as 10s or 1m30s (default: until Ctrl-C, or until the target ends)")
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "write `FILE`: .html, .svg, .folded, .json (Firefox Profiler) or else pprof; - is standard output; repeatable (default cpu.pb.gz)")
	flags.StringVar(&f.format, "format", "", "the `FORMAT`, in place of the name's ending: pprof, html, svg, folded or firefox")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "show no progress and no summary; warnings stay")
	f.registerTimeline(flags)
	f.register(flags, 99)
	return cmd
}

func (f *recordFlags) run(con *console, args []string) error {
	outputs, err := output.Choose(f.outputs, f.format)
	if err != nil {
		return usageError{err}
	}
	f.timeline = f.timeline || outputs.Has(output.Firefox)
	config, err := f.config(con)
	if err != nil {
		return err
	}
	config.Sampler.Children = len(args) > 0 && !f.namesTarget()
	f.warnOfPerfHabits(con, &config.Sampler, args)
	commandOutput := os.Stdout
	if outputs.UsesStandardOutput() {
		commandOutput = os.Stderr
	}
	child, err := command.Find(args, commandOutput)
	if err != nil {
		return err
	}
	config.Sampler.ExpectsPython = child.Mentions("python")
	if f.quiet {
		con.mute()
	}
	defer outputs.Close()
	if err := outputs.Create(); err != nil {
		return err
	}

	result, err := f.record(con, config, child)
	if err != nil {
		return err
	}
	err = outputs.Write(pprof.Stream{Profile: result.Profile, Samples: result.Timeline})
	con.show("")
	if err == nil {
		if len(result.Profile.Sample) == 0 {
			con.warnf("the profile is empty: %s", summary.WhyEmpty(&config.Sampler, result))
		}
		if !f.quiet {
			_ = summary.Write(os.Stderr, result, outputs) // the profile is safe, and there is nowhere left to complain
		}
	}
	status := child.Finish(con.warnf)
	if err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
}

// warnOfPerfHabits is for command lines that both tools accept, and read differently.
func (f *recordFlags) warnOfPerfHabits(con *console, config *sampler.Config, args []string) {
	if config.Children && config.CPUs != nil && filepath.Base(args[0]) == "sleep" {
		con.warnf("-C with a command records only that command, here sleep; add -a for all that runs on those CPUs")
	}
	for _, path := range f.outputs {
		if filepath.Ext(path) == ".data" && f.format == "" {
			con.warnf("%s will be a pprof profile, which perf cannot read; use kprof report or go tool pprof", path)
		}
	}
}

func (f *recordFlags) record(con *console, config recorder.Config, child *command.Command) (recorder.Result, error) {
	stop := onStopSignal()
	rec, err := openRecorder(config)
	if err != nil {
		return recorder.Result{}, err
	}
	defer rec.Close()
	window, err := rec.Start()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return recorder.Result{}, err
	}
	restore := tuneThreads()
	defer restore()
	defer watchChildren(&config)()

	started := time.Now()
	var deadline, redraw <-chan time.Time
	if f.duration > 0 {
		deadline = time.After(time.Duration(f.duration))
	}
	// No progress is shown beside a command, whose own output it would garble.
	if child == nil && con.visible() {
		redraw = time.Tick(250 * time.Millisecond)
	}
	for {
		select {
		case <-redraw:
			con.show(f.progress(time.Since(started), window.Samples()))
			continue
		case <-deadline:
		case <-stop:
		case <-rec.Done():
		case <-child.Done():
		}
		con.show("Naming frames...")
		rec.Stop()
		restore()
		return window.End(), nil
	}
}

func (f *recordFlags) progress(elapsed time.Duration, samples uint64) string {
	limit := ""
	if f.duration > 0 {
		limit = " of " + f.duration.String()
	}
	return fmt.Sprintf("Recording: %v%s, %d samples. Ctrl-C stops and writes the profile.", elapsed.Truncate(time.Second), limit, samples)
}
