package sym

import (
	"regexp"
	"sync"
)

// patterns are the spellings of frames.
type patterns struct {
	place, addressed, alone, folded, addressOnly, instruction, userText *regexp.Regexp
	graph, tracer, caller, field, stackEntry, overhead, node            *regexp.Regexp
	listed, mapKey, afterAddress, shares                                *regexp.Regexp
}

var compiledPatterns = sync.OnceValue(func() *patterns {
	const (
		name    = `[A-Za-z_][\w.$]*`
		tagged  = `(` + name + `(?: \[[\w-]+\])?)`
		offset  = `\+(?:0x[[:xdigit:]]+|\d+)`
		address = `(?:0x)?ff[[:xdigit:]]{14}`
		// ftrace ends a line's context with seconds, or in its latency format with microseconds and a mark.
		stamp = `(?:\[\d+\] .*\d|\d+us[ +!#*@$]): +`
	)
	compile := regexp.MustCompile
	return &patterns{
		// The kernel: vfs_read+0x6c/0xb0 [module]
		place: compile(name + `\+0x[[:xdigit:]]+(?:/0x[[:xdigit:]]+)?(?: \[[^] ]+[] ])?`),
		// perf script, bpftrace's perf mode and bcc: ffffffff8139ef1c vfs_read+0x6c ([kernel.kallsyms])
		addressed: compile(`(?:^|\s)((?:0x)?[[:xdigit:]]+) +(\[unknown\]|` + name + `(?:` + offset + `)?(?: \[[^] ]+\])?)(?: \(([^()]*)(?:\(deleted\))?\)|$| =>)`),
		// bpftrace and bcc, on a line of its own: vfs_read+108, vfs_read+0x6c [kernel], vfs_read_[k] or b'vfs_read'
		alone: compile(`^(?:b')?(` + name + `?)(` + offset + `)?( \[[^] ]+\])?'?(_\[k\])?(?: \((\[.*\]|/.*)\))?$`),
		// bcc's -f ends with a count, and perf report's -g folded begins with a share or a count.
		folded: compile(`^(?:(.*;.*) \d+|[\d.]+%? (.*;.*))$`),
		// Bare addresses count only where they are frames, so that a dump of registers stays as it is.
		addressOnly: compile(`(?:\[<|A=|<-|=> |\[k\] |\b(?:call_site|caller|location)=|^\s*)(` + address + `)(?:>\]|$|\s+(?:\*/|ret=|[a-z_]+=))`),
		// A line with one of these marks gives the address of an instruction. Any other line gives a return address.
		instruction: compile(`\b(?:R?IP|pc) ?:|\bPC is at |\bWARNING: `),
		// A path, a user address or another tool's punctuation shows that name+0xOFF on this line is not the kernel's.
		userText: compile(`(?:^|[\s(\[])\.{0,2}/\w|\[\.\]|\.so\b|::|[\x60!]\w|[(<][\w.$]+\+0x|\+0x[[:xdigit:]]+/[^0]|^\s*[[:xdigit:]]+ |\s[[:xdigit:]]+ [\w.$]+\+0x|\b(?:0x)?0*[1-7][[:xdigit:]]{11}\b|\b0x0*[[:xdigit:]]{6,12}\s`),
		// function_graph. uftrace draws user functions alike, but with [TID] before the bar.
		graph: compile(`(?:^|(?:^|[^]]) \||^\s*\d+\))\s*(?:` + tagged + `\((?:\w+=.*)?\)(?: \{|;)(?:$|\s*/\*)|\} /\* ` + tagged + ` )`),
		// The function tracer and the latency tracers, also as trace-cmd prints them: vfs_read <-ksys_read
		tracer: compile(`(?:^|\s)` + tagged + `(?:\([^()]*\))?(?: <[[:xdigit:]]+>)? <-(?:\w|- )|` + stamp + `(?:function: +)?` + tagged + `(?:\([^()]*\))?(?: <[[:xdigit:]]+>)?$`),
		caller: compile(`(?: <-|function: .* <-- |/0x[[:xdigit:]]+(?: \[[\w-]+\])? <- )` + tagged + `(?:$|[ )])`),
		// The fields of trace events that hold functions, and the work that an oops names.
		field:      compile(`(?:\d: .*\b(?:call_site=|caller=|function[= ]|location=)|\bWorkqueue: \S+ |=> (?:started|ended) at: +)` + tagged + `(?:$|\s)`),
		stackEntry: compile(`(?:^|\] )\s*=> ` + tagged + `(?: [<(]` + address + `[>)])?$`),
		// A probe's name in bpftrace, crash's bt, the kernel's decode_stacktrace.sh and ftrace's function profile.
		listed: compile(`^@.*\b(?:k(?:ret)?(?:probe|func)|fentry|fexit):(?:\w+:)?(` + name + `)[],]|#\d+ \[` + address + `\] (` + name + `) at ` + address +
			`|(?:^|\])\s*(?:\? )?(` + name + `) \((?:\./)?(?:arch|block|crypto|drivers|fs|include|io_uring|kernel|lib|mm|net|security|sound)/\S+:\d` +
			`|^\s+(` + name + `) +\d+ +[\d.]+ us +[\d.]+ us`),
		// bpftrace's func or ksym() as a key, which usym() and comm look just like: @[vfs_read]: 12
		mapKey:       compile(`^@\w*\[(` + name + `(?:` + offset + `)?)\]:`),
		afterAddress: compile(address + `(?:>\])?\s+$`),
		// perf report, top and diff: [k] vfs_read
		overhead: compile(`(?:^|[\s,;|])\[([k.guH])\] ([^\s,;|]+)`),
		// The columns that begin a row of perf report, whatever it is sorted by.
		shares: compile(`^ *[\d.]+% +(?:[\d.]+%? +)*`),
		// A line of perf report's call graph: |--12.50%--vfs_read
		node: compile(`^([ |]*)(---|--[\d.]+%?-- ?)?(.*)$`),
	}
})
