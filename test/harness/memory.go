package harness

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"testing"
)

// WatchMemory returns a function that gives the most memory that this process has had resident since, in MB.
func WatchMemory(t testing.TB) (peak func() float64) {
	t.Helper()
	debug.FreeOSMemory()
	const resetPeak = "5"
	Must(t, os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0))
	return func() float64 {
		status, err := os.ReadFile("/proc/self/status")
		Must(t, err)
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes float64
		_, err = fmt.Sscan(line, &kibibytes)
		Must(t, err)
		return kibibytes * 1024 / 1e6
	}
}
