package bench

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	h "github.com/kprof/kprof/test/harness"
)

type workload struct {
	name  string
	comms []string // the processes whose stacks are judged
	// run returns how fast the work went, in any unit.
	run func(b *testing.B) float64
}

func load(name string, seconds, processes, forks int) workload {
	const depth = 22 // with main and the leaf, 25 frames of its own
	return workload{name, []string{"load"}, func(b *testing.B) float64 {
		return h.Command(b, h.Workload(b, "load.c"), strings.Fields(fmt.Sprint(seconds, processes, depth, forks))...).Succeed().Numbers()[0]
	}}
}

// script is a fixed amount of work. $0 is the project's folder.
func script(name, comms, commands string) workload {
	return workload{name, strings.Fields(comms), func(b *testing.B) float64 {
		start := time.Now()
		h.Command(b, "sh", "-ec", commands, h.Root()).Succeed()
		return 1 / time.Since(start).Seconds()
	}}
}

var (
	twoBusy = load("two busy processes", 10, 2, 0)
	compile = script("parallel compile", "cc1 gcc as", `seq 80 | xargs -P 2 -I N gcc -O2 -c $0/test/workloads/cpu.c -o N.o`)
	mixed   = workload{"short gcc runs beside sqlite3", []string{"cc1", "gcc", "as", "ld", "sqlite3"}, func(b *testing.B) float64 {
		const tenSeconds = `echo 'create table t(x, y);' | sqlite3 t.db
			rows='with recursive n(i) as (select 1 union all select i+1 from n where i < 20000) insert into t select i, hex(randomblob(40)) from n'
			yes "$rows; select count(distinct y) from t; delete from t;" | timeout 10 sqlite3 t.db >/dev/null &
			timeout 10 sh -ec 'while :; do gcc -O2 $0/test/workloads/load.c -o load; echo built; done' $0 || [ $? = 124 ]
			wait`
		return float64(strings.Count(h.Command(b, "sh", "-ec", tenSeconds, h.Root()).Succeed().Out.String(), "built"))
	}}
	server = workload{"redis under load", []string{"redis-server"}, func(b *testing.B) float64 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		h.Must(b, err)
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		listener.Close()
		redis := h.Command(b, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "").Begin()
		h.Eventually(b, "redis", func() bool { return strings.Contains(redis.Out.String(), "Ready to accept") })
		start := time.Now()
		h.Command(b, "redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q", "-n", "1000000", "-P", "8", "-r", "100000", "-t", "set,get,lpush,zadd").Succeed()
		rate := 1 / time.Since(start).Seconds()
		h.Command(b, "redis-cli", "-h", "127.0.0.1", "-p", port, "shutdown").Succeed()
		redis.Status()
		return rate
	}}
)
