package sampler

import (
	"errors"
	"fmt"
)

const (
	maxPIDs     = 4 << 20
	pidsPerPage = uint32(bpfLimitPIDS_PER_PAGE)
)

// MaxUsers is how many users a recording can choose.
const MaxUsers = int(bpfLimitMAX_USERS)

// setTargets turns on the filters that need the kernel's BTF.
func (k *kernelSetup) setTargets(config *Config) {
	k.settings.FilterPids, k.settings.FollowOwnChildren = config.ChoosesProcesses(), config.Children
	k.settings.FilterThreads = len(config.TIDs) > 0
	k.settings.UserCount = uint32(copy(k.settings.Users[:], config.Users))
}

// forkSource sends no records. Its programs keep the kernel's filter of processes true as processes come and go.
func forkSource(_ *Config, kernel *kernelSetup) *source {
	if !kernel.settings.FilterPids {
		return nil
	}
	return &source{
		sideBand: true, programs: programsNamed(bpfProgFollowFork, bpfProgFollowForkAgain, bpfProgFollowExit),
		maps: map[string]uint32{bpfMapWantedPids: maxPIDs / pidsPerPage},
	}
}

// fillFilters tells the BPF programs which processes, threads, CPUs and cgroup are wanted.
func (s *Sampler) fillFilters() (err error) {
	pages, words := map[uint32]*bpfPidPage{}, map[uint32]uint64{}
	mark := func(pid uint32, state bpfPidState) {
		if pages[pid/pidsPerPage] == nil {
			pages[pid/pidsPerPage] = new(bpfPidPage)
		}
		pages[pid/pidsPerPage].States[pid%pidsPerPage] = uint8(state)
	}
	for _, tid := range s.config.TIDs {
		mark(tid, bpfPidStateTHREAD_WANTED)
	}
	for _, pid := range s.config.WantedPIDs() {
		mark(pid, bpfPidStatePID_WANTED)
	}
	for _, cpu := range s.config.CPUs {
		words[uint32(cpu/64)] |= 1 << (cpu % 64)
	}
	for index, page := range pages {
		if s.settings.FilterPids {
			err = errors.Join(err, s.objects.Maps[bpfMapWantedPids].Put(index, page))
		}
	}
	for index, word := range words {
		err = errors.Join(err, s.objects.Maps[bpfMapWantedCpus].Put(index, word))
	}
	if err == nil && s.config.CgroupDir != "" {
		s.cgroup, err = followCgroup(s.config.CgroupDir, s.objects.Maps[bpfMapWantedCgroup])
	}
	if err != nil {
		return fmt.Errorf("set the filters: %w", err)
	}
	return nil
}
