package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/recorder"
)

type recordFlags struct {
	samplingFlags
	duration durationFlag
	outputs  []string
	format   string
	quiet    bool
}

func newRecordCommand() *cobra.Command {
	var f recordFlags
	cmd := &cobra.Command{
		Use:   "record [flags] [-- COMMAND [ARG]...]",
		Short: "Sample stacks and write a profile (the default command)",
		Long: `Sample kernel and user stacks, and write a profile.

  sudo kprof record -d 10s                    the whole machine, to cpu.pb.gz
  sudo kprof record -p 1234 -o app.html       one process until Ctrl-C, as a flame graph
  sudo kprof record -F 999 -- make -j8        a command and all that it starts
  sudo kprof record --off-cpu -- sync         with the time that it waits
  sudo kprof record --cgroup /system.slice/nginx.service -d 1m

With a command, kprof exits with that command's status.`,
		RunE: func(_ *cobra.Command, command []string) error { return f.run(command) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	flags.VarP(&f.duration, "duration", "d", "record for this `TIME`, such as 10s or 1m30s (default: until Ctrl-C, or until the target ends)")
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "write `FILE`: .html, .svg, .folded or else pprof; - is standard output; repeatable (default cpu.pb.gz)")
	flags.StringVar(&f.format, "format", "", "the `FORMAT`, in place of the name's ending: pprof, html, svg or folded")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "show no progress and no summary; warnings stay")
	f.register(flags, 99)
	return cmd
}

func (f *recordFlags) run(command []string) error {
	outputs, err := chooseOutputs(f.outputs, f.format)
	if err != nil {
		return err
	}
	config, err := f.config()
	if err != nil {
		return err
	}
	config.Sampler.Children = len(command) > 0 && !f.all && config.Sampler.PIDs == nil && config.Sampler.CgroupDir == ""
	commandOutput := os.Stdout
	if outputs.useStandardOutput() {
		commandOutput = os.Stderr
	}
	child, err := findChild(command, commandOutput)
	if err != nil {
		return err
	}
	if f.quiet {
		statusLine.mute()
	}
	defer outputs.close()
	if err := outputs.create(); err != nil {
		return err
	}

	result, err := f.record(config, child)
	if err != nil {
		return err
	}
	err = outputs.write(result.Profile)
	statusLine.show("")
	if err == nil {
		if len(result.Profile.Sample) == 0 {
			warnf("the profile is empty: %s", whyEmpty(&config.Sampler, result))
		}
		if !f.quiet {
			_ = writeSummary(os.Stderr, result, outputs) // the profile is safe, and there is nowhere left to complain
		}
	}
	if status := child.finish(); err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
}

func (f *recordFlags) record(config recorder.Config, child *child) (recorder.Result, error) {
	stop := onStopSignal()
	rec, err := recorder.Open(config)
	if err != nil {
		return recorder.Result{}, err
	}
	defer rec.Close()
	window, err := rec.Start()
	if err == nil {
		err = child.start()
	}
	if err != nil {
		return recorder.Result{}, err
	}

	started := time.Now()
	var deadline, redraw <-chan time.Time
	if f.duration > 0 {
		deadline = time.After(time.Duration(f.duration))
	}
	// A command has the terminal to itself.
	if child == nil && statusLine.visible() {
		redraw = time.Tick(250 * time.Millisecond)
	}
	for {
		select {
		case <-redraw:
			statusLine.show(f.progress(time.Since(started), window.Samples()))
			continue
		case <-deadline:
		case <-stop:
		case <-rec.Done():
		case <-child.done():
		}
		statusLine.show("Naming frames...")
		rec.Stop()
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

// onStopSignal returns a channel that is closed at Ctrl-C, SIGTERM or a hang-up.
// A later Ctrl-C gives up at once. One that follows closely is only sudo or timeout passing the first one on.
func onStopSignal() <-chan struct{} {
	signals, stop := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	// A closed pipe then fails that one write, and does not kill kprof with the profile unwritten.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		<-signals
		close(stop)
		time.Sleep(time.Second)
		signal.Reset(syscall.SIGINT)
	}()
	return stop
}
