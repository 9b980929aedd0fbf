package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	h "github.com/kprof/kprof/test/harness"
)

func BenchmarkJavaServer(b *testing.B) {
	const warmUp, length = 15 * time.Second, 10 * time.Second
	h.Browse(b, strings.TrimSpace(h.Java(b, "shop.Server").Out.String()))
	time.Sleep(warmUp)
	serving := workload{"the JDK's web server under load", []string{"java"}, func(*testing.B) float64 {
		time.Sleep(length)
		return 1
	}}
	for _, hz := range []int{99, 999} {
		b.Run(fmt.Sprintf("%d Hz", hz), func(b *testing.B) { compare(b, serving, hz, kprof("--no-runtimes"), kprof()) })
	}
}
