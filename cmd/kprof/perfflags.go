package main

import (
	"errors"
	"slices"
	"strings"
)

type perfValue int

const (
	noValue perfValue = iota
	needsValue
	// mayHaveValue takes a value only in the same argument.
	mayHaveValue
)

// perfFlag is one or more flags of perf's, and what kprof does with them.
type perfFlag struct {
	names     string
	value     perfValue
	translate translation
}

// A translation adds kprof's arguments for a flag of perf's, or fails with advice.
type translation func(t *translator, value string) error

// needless is for a flag that asks for what kprof does anyway, or tunes what kprof does not have.
func needless(*translator, string) error { return nil }

// becomes appends the flag's value to an argument.
func becomes(arg string) translation {
	return func(t *translator, value string) error {
		t.done = append(t.done, arg+value)
		return nil
	}
}

func warns(warning string) translation {
	return func(t *translator, _ string) error {
		t.con.warnf("%s", warning)
		return nil
	}
}

func refused(advice string) translation {
	return func(*translator, string) error { return errors.New(advice) }
}

// findPerfFlag builds its tables when it is called, so that they add nothing to the start of the program.
func findPerfFlag(command, name string) (perfFlag, bool) {
	var table []perfFlag
	switch command {
	case "record", "serve":
		table = slices.Concat(perfRecordFlags(), perfSamplingFlags())
	case "top":
		table = slices.Concat(perfTopFlags(), perfSamplingFlags(), perfTableFlags())
	case "report":
		table = slices.Concat(perfReportFlags(), perfFileFlags(), perfTableFlags())
	case "diff":
		table = slices.Concat(perfDiffFlags(), perfFileFlags(), perfTableFlags())
	case "annotate":
		table = slices.Concat(perfAnnotateFlags(), perfFileFlags())
	case "flame", "convert":
		table = perfFileFlags()
	case "events":
		table = []perfFlag{{"--no-desc -d --desc -v --long-desc --details", noValue, needless}, {"-j", noValue, becomes("--json")}}
	}
	for _, flag := range table {
		if slices.Contains(strings.Fields(flag.names), name) {
			return flag, true
		}
	}
	return perfFlag{}, false
}

func perfSamplingFlags() []perfFlag {
	return []perfFlag{
		{"--freq", needsValue, becomes("--frequency=")},
		{"--uid", needsValue, becomes("--user=")},
		{"-G", needsValue, translateCgroup},
		{"-m --mmap-pages --proc-map-timeout --num-thread-synthesize", needsValue, needless},
		{"-v --verbose --all-cgroups --namespaces --group", noValue, needless},
		{"-r --realtime", mayHaveValue, refused("kprof raises its own priority; for a real-time one, start it with chrt")},
		{"-b --branch-any -j --branch-filter", mayHaveValue, refused("kprof takes no branch records; use perf for those, or leave the flag out for stacks")},
		{"-i --no-inherit", noValue, refused("kprof follows the children of a process; -t records only the threads that it names")},
	}
}

func perfRecordFlags() []perfFlag {
	return []perfFlag{
		{"-T --timestamp --sample-cpu", noValue, becomes("--timeline")},
		{"-k --clockid --affinity --mmap-flush --synth", needsValue, needless},
		{"--compression-level --aio --threads", mayHaveValue, needless},
		{"-z", mayHaveValue, translateCompression},
		{"-s --stat -P --period -B --no-buildid -N --no-buildid-cache --buildid-all --buildid-mmap --no-buffering", noValue, needless},
		{"--per-thread --strict-freq --exclude-perf --no-bpf-event --running-time --sample-identifier --tail-synthesize", noValue, needless},
		{"-R --raw-samples", noValue, warns("-R: kprof keeps the stack of a tracepoint, and none of its fields")},
		{"--all-user", noValue, refused("kprof chooses the mode for each event; write -e cpu-clock:u")},
		{"--all-kernel", noValue, refused("kprof chooses the mode for each event; write -e cpu-clock:k")},
		{"--user-callchains --kernel-callchains", noValue, refused("kprof always records both parts of a stack; leave the flag out")},
		{"--inherit", noValue, refused("-t never follows what a thread starts; -p does so for a process")},
		{"-D --delay", mayHaveValue, refused("kprof starts at once; record with --timeline, and skip the start with kprof report --from 2s")},
		{"--filter", mayHaveValue, refused("kprof does not read the fields of tracepoints; narrow by -p, -t, -u or --cgroup, or later by kprof report --focus")},
		{"--switch-events", noValue, refused("kprof adds up waits, and keeps no single switches; use --off-cpu, or -e context-switches")},
		{"--switch-output --switch-max-files --timestamp-filename --overwrite -S --snapshot --max-size", mayHaveValue,
			refused("kprof record writes one profile; kprof serve --dir DIR --window 10s --keep 1h writes a series")},
		{"--data --phys-data --data-page-size --code-page-size -W --weight -I --intr-regs --user-regs --transaction --aux-sample", mayHaveValue,
			refused("kprof keeps no data addresses, weights or registers; use perf for those")},
		{"-n --no-samples", noValue, refused("kprof always samples; use perf stat to count")},
		{"--kcore", noValue, refused("kprof saves no code; kprof annotate reads it from the running kernel, or from --vmlinux")},
	}
}

func perfTopFlags() []perfFlag {
	return []perfFlag{
		{"--stdio", noValue, becomes("--plain")},
		{"--delay", needsValue, becomes("--interval=")},
		{"-E --entries", needsValue, becomes("--limit=")},
		{"-k", needsValue, becomes("--vmlinux=")},
		{"-K --hide_kernel_symbols", noValue, becomes("--where=context=user")},
		{"-U --hide_user_symbols", noValue, becomes("--where=context!=user")},
		{"-z --zero", noValue, refused("kprof top adds up a sliding window; for no history, write --window 2s --interval 2s")},
		{"--sym-annotate", mayHaveValue, refused("kprof top shows no code; record, and use kprof annotate FUNCTION")},
	}
}

// perfFileFlags are those of every command that reads a recording.
func perfFileFlags() []perfFlag {
	return []perfFlag{
		{"-i --input", needsValue, translateInput},
		{"-k", needsValue, becomes("--vmlinux=")},
		{"-c --comms", needsValue, becomes("--where=comm=")},
		{"--pid", needsValue, becomes("--where=pid=")},
		{"--tid", needsValue, becomes("--where=tid=")},
		{"-C --cpu", needsValue, translateCPUs},
		{"--stdio --stdio2 --tui -f --force -v --verbose -q --quiet -m --modules --demangle --inline", noValue, needless},
		{"--symfs", mayHaveValue, refused("kprof finds binaries by build ID; give their folder with --debug-dir")},
		{"--time", mayHaveValue, refused("kprof counts time from the recording's start; write --from 1.8s --to 2.3s")},
		{"-D --dump-raw-trace", noValue, refused("kprof prints no single records; kprof flame -o - --format folded prints every stack")},
	}
}

// perfTableFlags are those of report, top and diff.
func perfTableFlags() []perfFlag {
	return []perfFlag{
		{"-s --sort", needsValue, translateSort},
		{"--comms", needsValue, becomes("--where=comm=")},
		{"-n --show-nr-samples", noValue, becomes("--value=samples")},
		{"--no-children --tui --show-total-period", noValue, needless},
		{"--children", noValue, warns("--children: the column TOTAL includes callees, but rows are in the order of SELF")},
		{"-d --dsos", mayHaveValue, refused("kprof has no filter by binary; use --module NAME for kernel code, or --by function, which gives each row's binary")},
		{"-S --symbols --symbol-filter", mayHaveValue, refused("kprof filters whole stacks; use --focus REGEX, or kprof report --function NAME")},
		{"--percent-limit", mayHaveValue, refused("kprof limits a table by rows; write --limit 20")},
		{"-F --fields -t --field-separator -w --column-widths", mayHaveValue, refused("kprof's columns are fixed; kprof report --json is for scripts")},
		{"--hierarchy -H", noValue, refused("kprof's tables are flat; go down with --process NAME or --module NAME, or see kprof flame")},
	}
}

func perfReportFlags() []perfFlag {
	return []perfFlag{
		{"-g --call-graph", mayHaveValue, translateCallGraph},
		{"-G --inverted -p --parent --max-stack", mayHaveValue, refused(noCallTrees)},
		{"-T --threads", noValue, becomes("--by=thread")},
		{"--header", noValue, needless},
		{"--header-only -I --show-info --stats", noValue, refused("kprof report describes the recording above each table; go tool pprof -comments FILE prints the rest")},
		{"--group", noValue, refused("kprof shows one event at a time; choose it with --value")},
		{"-b --branch-stack --branch-history --mem-mode", noValue, refused("kprof reads no branch records or data addresses; use perf for those")},
	}
}

func perfDiffFlags() []perfFlag {
	return []perfFlag{
		{"-c --compute -p --period --formula -b --baseline-only", mayHaveValue, refused("kprof diff always gives both amounts a second and their difference; leave the flag out")},
		{"-C", needsValue, becomes("--where=comm=")},
		{"-i --input", mayHaveValue, refused("kprof diff takes two files; write kprof diff OLD NEW")},
	}
}

func perfAnnotateFlags() []perfFlag {
	return []perfFlag{
		{"-s --symbol", needsValue, becomes("")},
		{"-d --dsos", needsValue, translateHome},
		{"-l --print-line --source -P --full-paths", noValue, needless},
	}
}
