package bench

import (
	"fmt"
	"testing"
	"time"

	h "github.com/kprof/kprof/test/harness"
)

func BenchmarkPythonServer(b *testing.B) {
	h.PythonServer(b, "/usr/bin/python3")
	serving := workload{"Python's WSGI server under load", []string{"python3"}, func(*testing.B) float64 {
		time.Sleep(10 * time.Second)
		return 1
	}}
	for _, hz := range []int{99, 999} {
		b.Run(fmt.Sprintf("%d Hz", hz), func(b *testing.B) { compare(b, serving, hz, kprof("--no-runtimes"), kprof()) })
	}
}
