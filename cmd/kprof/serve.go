package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/serve"
)

const minWindow, maxWindow = time.Second, 10 * time.Minute

type serveFlags struct {
	samplingFlags
	listenFlags
	exportFlags
	window durationFlag
	lines  bool
}

func newServeCommand(con *console) *cobra.Command {
	f := serveFlags{window: durationFlag(10 * time.Second)}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Profile continuously, for Pyroscope, Parca, OpenTelemetry or a folder",
		Long: `Profile continuously, for Pyroscope, Parca, OpenTelemetry or a folder.

  sudo kprof serve                                     a flame graph at http://127.0.0.1:7071
  sudo kprof serve --dir /var/lib/kprof --keep 7d      then: kprof report /var/lib/kprof --since 03:00
  sudo kprof serve --pyroscope http://127.0.0.1:4040 --label env=prod
  sudo kprof serve --otlp http://127.0.0.1:4318
  sudo kprof serve --otlp http://127.0.0.1:7070        for Parca
  sudo kprof serve --listen :7071 --token-file token   for Parca, Alloy or Prometheus to scrape

It answers at these paths:

  /                                 the flame graph of the last five minutes
  /debug/pprof/profile?seconds=N    the next N seconds, as pprof; &module=NAME keeps one
                                    module's samples, and &labels=push suits Alloy
  /metrics                          CPU time by module, and kprof's own health
  /healthz                          ok while windows keep ending

Every user of the machine can reach loopback, so give a token where they should not see
kernel addresses and what runs. SIGTERM or Ctrl-C flushes the last window.`,
		Args: usageArgs(cobra.NoArgs),
		RunE: func(*cobra.Command, []string) error { return f.run(con) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var(&f.window, "window", "cut a profile each `TIME`")
	f.listenFlags.register(flags)
	f.exportFlags.register(flags)
	flags.BoolVar(&f.lines, "lines", false, "add source lines and inlined frames; debug info can take hundreds of MB")
	f.registerTimeline(flags)
	f.samplingFlags.register(flags, 19)
	flags.Lookup("no-lines").Usage = "skip DWARF, as is the default here"
	return cmd
}

func (f *serveFlags) run(con *console) error {
	config := serve.Config{Window: time.Duration(f.window), Warn: con.warnf}
	switch {
	case config.Window < minWindow || config.Window > maxWindow:
		return usageErrorf("--window must be from 1s to 10m")
	case f.lines && f.noLines:
		return usageErrorf("--lines and --no-lines are opposites; give one of them")
	case f.address == listenNowhere && !f.hasDestination():
		return usageErrorf("with --listen none the profiles would go nowhere; add --dir, --pyroscope or --otlp")
	}
	f.noLines = !f.lines
	sampling, err := f.config(con)
	if err != nil {
		return err
	}
	if config.Labels, config.Destinations, err = f.receivers(con, f.flags); err != nil {
		return err
	}
	if config.Listener, config.Access, err = f.listen(); err != nil {
		return err
	}
	if config.Listener != nil {
		defer config.Listener.Close()
	}

	stop := onStopSignal()
	rec, err := openRecorder(sampling)
	if err != nil {
		return err
	}
	defer rec.Close()
	// The folder comes last, so that a start which fails leaves nothing behind.
	if config.Destinations, err = f.withFolder(con, config.Destinations); err != nil {
		return err
	}
	f.announce(config)
	restore := tuneThreads()
	defer restore()
	defer watchChildren(&sampling)()
	return serve.Run(rec, config, stop)
}

func (f *serveFlags) announce(config serve.Config) {
	if config.Listener != nil {
		fmt.Fprintf(os.Stderr, "Listening on %s://%s\n", f.scheme(), config.Listener.Addr())
	}
	for _, destination := range config.Destinations {
		fmt.Fprintf(os.Stderr, "Sending a profile every %v to --%s\n", config.Window, destination.Name())
	}
}
