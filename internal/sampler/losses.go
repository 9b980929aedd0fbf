package sampler

import (
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/sampler/event"
)

// Losses returns the counts since Open.
func (s *Sampler) Losses() (sum event.Losses) {
	var perCPU []bpfLosses
	if err := s.objects.Maps[bpfMapLost].Lookup(uint32(0), &perCPU); err != nil {
		s.config.Warn("cannot read the count of lost samples: %v", err)
	}
	for _, cpu := range perCPU {
		sum.AddSamples(event.RingFull, cpu.Samples)
		sum.AddSamples(event.RingHeld, cpu.NestedTicks)
		sum.AddSamples(event.Overrun, cpu.OverrunTicks)
		sum.AddSamples(event.Skipped, cpu.SkippedTicks)
		sum.AddSamples(event.RingFullOfEvents, cpu.Events)
		sum.MissedEvents += cpu.NestedEvents
		sum.Waits += cpu.Waits
		sum.WaitTime += time.Duration(cpu.WaitNs)
		sum.ModuleChanges += cpu.Modules
		sum.EvictedCauses += cpu.EvictedCauses
		sum.UnsentCauses += cpu.UnsentCauses
	}
	sum.MissedEvents += s.skippedRuns()
	if period := s.settings.ClockPeriod; period != 0 {
		stat, _ := os.ReadFile("/proc/stat") // without it, no time counts as stolen
		cause := event.Late
		if !recoversTicks(&s.settings) {
			cause = event.LateOrSkipped
		}
		sum.AddSamples(cause, s.late.update(perCPU, parseSteal(string(stat)), period))
	}
	return sum
}

// skippedRuns returns how often the kernel did not run an event's program, because it was already running on that CPU.
func (s *Sampler) skippedRuns() (count uint64) {
	for _, source := range s.sources {
		if !slices.ContainsFunc(source.samples, func(of *event.Source) bool { return of.Event != "" && of.AtTracepoint }) {
			continue
		}
		for _, p := range source.programs {
			if stats, err := s.objects.Programs[p.key()].Stats(); err == nil {
				count += stats.RecursionMisses
			}
		}
	}
	return count
}

// lateTicks counts the ticks that a late timer skipped. Those that a hypervisor stole were nobody's CPU time, and are no loss.
type lateTicks struct {
	counts []bpfLosses // by CPU, as of the last update
	stolen map[int]time.Duration
	lost   float64
}

// The unit of /proc/stat.
const userHZ = 10 * time.Millisecond

// update returns how many ticks of the wanted tasks have been lost in all.
func (l *lateTicks) update(counts []bpfLosses, stolen map[int]time.Duration, period uint64) uint64 {
	for cpu := range min(len(l.counts), len(counts)) {
		all, wanted := counts[cpu].AllLateTicks-l.counts[cpu].AllLateTicks, counts[cpu].LateTicks-l.counts[cpu].LateTicks
		steal := stolen[cpu] - l.stolen[cpu]
		if stolen[cpu] > 0 {
			steal += userHZ // the count is rounded down
		}
		if unexplained := float64(all) - math.Ceil(float64(steal)/float64(period)); unexplained > 0 {
			l.lost += unexplained * float64(wanted) / float64(all)
		}
	}
	l.counts, l.stolen = counts, stolen
	return uint64(math.Round(l.lost))
}

// parseSteal returns each CPU's stolen time from the text of /proc/stat.
func parseSteal(stat string) map[int]time.Duration {
	const stealField = 8
	stolen := map[int]time.Duration{}
	for line := range strings.Lines(stat) {
		if !strings.HasPrefix(line, "cpu") {
			break
		}
		if fields := strings.Fields(line); len(fields) > stealField {
			cpu, err := strconv.Atoi(fields[0][len("cpu"):])
			if ticks, _ := strconv.ParseUint(fields[stealField], 10, 38); err == nil {
				stolen[cpu] = time.Duration(ticks) * userHZ
			}
		}
	}
	return stolen
}
