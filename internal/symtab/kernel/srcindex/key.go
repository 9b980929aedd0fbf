package srcindex

import "strings"

// TracepointKey stands for all the functions that a tracepoint or an event class makes.
func TracepointKey(event string) string { return tracepointMark + event }

// SystemCallKey stands for all the entry points of a system call.
func SystemCallKey(call string) string { return systemCallMark + call }

const tracepointMark, systemCallMark = "trace:", "sys:"

var (
	tracepointPrefixes = []string{
		"__traceiter_", "__probestub_", "__bpf_trace_", "perf_trace_",
		"trace_event_raw_event_", "trace_raw_output_", "trace_event_get_offsets_", "__SCT__tp_func_",
	}
	systemCallPrefixes = []string{"__x64_", "__ia32_", "__x32_", "__arm64_", "__se_", "__do_"}
)

// cutGenerated splits the name of a function that a tracepoint or system call made into the two parts of its key.
func cutGenerated(name string) (mark, rest string, ok bool) {
	if !strings.HasPrefix(name, "__") && !strings.HasPrefix(name, "perf_") && !strings.HasPrefix(name, "trace_") {
		return "", "", false
	}
	for _, prefix := range tracepointPrefixes {
		if event, ok := strings.CutPrefix(name, prefix); ok {
			return tracepointMark, event, true
		}
	}
	for _, prefix := range systemCallPrefixes {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			call, ok := strings.CutPrefix(strings.TrimPrefix(rest, "compat_"), "sys_")
			return systemCallMark, call, ok
		}
	}
	return "", "", false
}

// hash is FNV-1a of the two strings joined, mixed so that its top bits are even. The index is stored by it.
func hash(mark, name string) uint32 {
	h := uint64(14695981039346656037)
	for _, part := range [...]string{mark, name} {
		for i := range len(part) {
			h = (h ^ uint64(part[i])) * 1099511628211
		}
	}
	return uint32((h ^ h>>32) * 0x9e3779b97f4a7c15 >> (64 - bucketBits - checkBits))
}
