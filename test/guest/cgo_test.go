//go:build guest

package guest

import (
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/test/harness"
)

const cgoScript = "cgo"

var cgoChecks = []check{
	{"Go called back from C", func(t *testing.T, r results) {
		const whole = `^runtime\.goexit;runtime\.main;main\.main;.*;runtime\.asmcgocall;through_c;calledBack;crosscall2;runtime\.cgocallback;`
		calledBack := r.profile(t, "cgo").Matching(`_calledBack`)
		calledBack.ExpectMostly(t, whole, 0.4)
		calledBack.Complete().ExpectMostly(t, whole, 1)
	}},
	{"Go on the scheduler's stack, from copies", func(t *testing.T, r results) {
		r.profile(t, "copied").Matching(`runtime\.systemstack;`).ExpectMostly(t, `[^]];runtime\.systemstack;`, 0.95)
	}},
}

func addGoswitch(t *testing.T, arch, root string) {
	testenv.Run(t, "env", "CGO_ENABLED=1", "GOARCH="+arch, "CC="+machines[arch].compiler, "go", "build", "-C", harness.Root(), "-buildvcs=false",
		"-ldflags=-linkmode=external -extldflags=-static", "-o", root+"/bin/goswitch", "./test/workloads/testdata/goswitch")
}
