package process

import (
	"io"
	"os"
	"strings"

	"github.com/kprof/kprof/internal/base/deadline"
)

// preservesFramePointer reports whether a process is a JVM whose command line tells it to keep frame pointers.
func (h *Live) preservesFramePointer(pid uint32) bool {
	const maxCommandLine = 2 << 20
	// A process whose command line cannot be read gets no such trust.
	line, _ := deadline.Run(h.guard, deadline.Subject{Process: pid}, func() ([]byte, error) {
		file, err := os.Open(procPath(pid, "cmdline"))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return io.ReadAll(io.LimitReader(file, maxCommandLine))
	})
	return asksForFramePointers(string(line))
}

// Of the two forms of the flag, the last one counts.
func asksForFramePointers(commandLine string) bool {
	return strings.LastIndex(commandLine, "-XX:+PreserveFramePointer\x00") > strings.LastIndex(commandLine, "-XX:-PreserveFramePointer\x00")
}
