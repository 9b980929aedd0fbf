package record

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/process/cgroup"
	h "github.com/kprof/kprof/test/harness"
)

func TestCausesLeaveModuleTotalsAlone(t *testing.T) {
	command := writing(t, mountCompressed(t), `much much durable 150 $0 & little little stream 150 $0; wait $!; syncer sync $0`)
	end := watch(t, machine, []string{"-a", "-F", "4999", "--causes"})
	h.Command(t, command[0], command[1:]...).Succeed()

	// The recordings begin and end apart, so only the writers and the kworkers are the same in both.
	byModule := func(all h.Stacks) (counts map[string]float64, ours h.Stacks) {
		ours = all.Filter(func(row h.Stack) bool {
			thread := row.Tag("thread")
			return thread == "much" || thread == "little" || thread == "syncer" || strings.HasPrefix(thread, "kworker/")
		})
		counts = map[string]float64{}
		for _, row := range ours.Rows {
			counts[row.Tag("module")] += float64(row.Value[0])
		}
		return counts, ours
	}
	profiles := end()
	want, plain := byModule(profiles[0])
	got, caused := byModule(profiles[1])
	caused.ExpectLabels(t, 0.5, "cause=workqueue")
	plain.ExpectLabels(t, 1, "cause=")
	expectSameShares(t, got, want, caused.By("samples").Total(), plain.By("samples").Total())
	h.ExpectNear(t, "their sum", caused.Seconds(), plain.Seconds(), 0.1)
}

func TestTargetsKeepTheWorkThatTheyCaused(t *testing.T) {
	folder := mountCompressed(t)
	if cgroup.Mount() == "" {
		testenv.Missing(t, "cgroup v2")
	}
	group := fmt.Sprintf("/kprof-causes-%d.service", os.Getpid())
	h.Must(t, os.Mkdir(cgroup.Mount()+group, 0o755))
	t.Cleanup(func() { os.Remove(cgroup.Mount() + group) })

	// The target stays until the end, since a recording of a process ends with it.
	command := writing(t, folder, `read -r line; much much stream 80 $0; echo written; read -r line`)
	target := h.Command(t, command[0], command[1:]...)
	input := inputOf(t, target)
	h.Must(t, os.WriteFile(cgroup.Mount()+group+"/cgroup.procs", []byte(target.Begin().PID()), 0))
	end := watch(t, machine,
		[]string{"-F", "4999", "--causes", "-p", target.PID()},
		[]string{"-F", "4603", "--causes", "--cgroup", cgroup.Mount() + group})
	_, err := fmt.Fprintln(input)
	h.Must(t, err)
	awaitOutput(t, target, "written")
	// The stranger writes as much as the target, and syncs for both.
	command = writing(t, folder, `little little stream 240 $0; syncer sync $0`)
	h.Command(t, command[0], command[1:]...).Succeed()

	profiles := end()
	whole := profiles[0].Matching(compression).Uninterrupted()
	for flag, all := range map[string]h.Stacks{"-p": profiles[1], "--cgroup": profiles[2]} {
		t.Run(flag, func(t *testing.T) {
			work := all.Matching(compression).Uninterrupted()
			work.ExpectLabels(t, 1, "comm=much", "cgroup="+group, "systemd_unit="+group[1:])
			h.ExpectNear(t, "the target's half", work.Matching(fromMain+`write_much;`).Seconds(), whole.Seconds()/2, 0.2)
			all.Matching(`write_little|sync_all`).ExpectNone(t, "the stranger's work")
		})
	}
}
