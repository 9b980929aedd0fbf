package main

import (
	"maps"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/process/cgroup"
	"github.com/kprof/kprof/internal/sampler"
)

// targetFlags choose whose samples are kept.
type targetFlags struct {
	pids, tids, users []string
	cgroup, cpus      string
	all, withChildren bool
}

func (f *targetFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.pids, "pid", "p", nil, "only these `PIDS`, their threads and the children that they start")
	flags.BoolVar(&f.withChildren, "with-children", false, "with -p, also the descendants that already run, such as a server's workers")
	flags.StringArrayVarP(&f.tids, "tid", "t", nil, "only the threads with these `TIDS`")
	flags.StringArrayVarP(&f.users, "user", "u", nil, "only what runs as these `USERS`, by name or number")
	flags.StringVar(&f.cgroup, "cgroup", "", "only this cgroup v2 `PATH` and all below it")
	flags.StringVarP(&f.cpus, "cpu", "C", "", "only these `CPUS`, such as 0,2-5")
	flags.BoolVarP(&f.all, "all-cpus", "a", false, "sample the whole machine, as is the default unless a command is given")
}

// namesTarget reports whether a flag says what to record, so that a command only says for how long.
func (f *targetFlags) namesTarget() bool {
	return f.all || f.pids != nil || f.tids != nil || f.users != nil || f.cgroup != ""
}

func (f *targetFlags) chooseTargets(flags *pflag.FlagSet, config *sampler.Config) (err error) {
	if err := f.chooseTasks(config); err != nil {
		return err
	}
	if config.Users, err = parseUsers(f.users); err != nil {
		return err
	}
	if flags.Changed("cpu") {
		if config.CPUs, err = sampler.ParseCPUList(f.cpus); err != nil {
			return usageErrorf("-C: %w", err)
		}
	}
	if flags.Changed("cgroup") {
		if f.cgroup == "" {
			return usageErrorf("--cgroup is empty; give a path such as /system.slice/nginx.service")
		}
		config.CgroupDir, err = cgroup.Dir(f.cgroup)
	}
	return err
}

func (f *targetFlags) chooseTasks(config *sampler.Config) error {
	pids, err := parseIDs("-p", "PID", f.pids)
	if err != nil {
		return err
	}
	tids, err := parseIDs("-t", "TID", f.tids)
	switch {
	case err != nil:
		return err
	case f.all && pids != nil:
		return usageErrorf("-a is the whole machine and -p some processes; give one of them")
	case f.all && tids != nil:
		return usageErrorf("-a is the whole machine and -t some threads; give one of them")
	case f.withChildren && pids == nil:
		return usageErrorf("--with-children adds to the processes of -p; give -p too")
	case f.withChildren:
		config.Descendants = func() []uint32 { return slices.Collect(maps.Keys(process.Descendants(pids))) }
	}
	// A thread that is named narrows its own process to itself.
	for _, pid := range pids {
		if !slices.ContainsFunc(tids, func(tid uint32) bool { return process.HasThread(pid, tid) }) {
			config.PIDs = append(config.PIDs, pid)
		}
	}
	config.TIDs = tids
	return nil
}

// listItems splits at white space too, so that the output of pidof or pgrep can be given as it is.
func listItems(lists []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(lists, " "), ",", " "))
}

func parseIDs(flag, noun string, lists []string) (ids []uint32, _ error) {
	for _, word := range listItems(lists) {
		id, err := strconv.ParseUint(word, 10, 31)
		if err != nil || id == 0 {
			return nil, usageErrorf("%s: %q is not a %s; give numbers such as 12,34", flag, word, noun)
		}
		ids = append(ids, uint32(id))
	}
	if lists != nil && ids == nil {
		return nil, usageErrorf("%s is empty; give %ss such as 12,34", flag, noun)
	}
	return ids, nil
}

// parseUsers takes a number as it is, since the users of containers have no names on their host.
func parseUsers(lists []string) (uids []uint32, _ error) {
	for _, word := range listItems(lists) {
		uid, err := strconv.ParseUint(word, 10, 32)
		if err != nil {
			if account, unknown := user.Lookup(word); unknown == nil {
				uid, err = strconv.ParseUint(account.Uid, 10, 32)
			}
		}
		if err != nil {
			return nil, usageErrorf("-u: /etc/passwd has no user %q; give the number that id -u prints for it", word)
		}
		uids = append(uids, uint32(uid))
	}
	switch {
	case lists != nil && uids == nil:
		return nil, usageErrorf("-u is empty; give names or numbers such as www-data,1000")
	case len(uids) > sampler.MaxUsers:
		return nil, usageErrorf("-u takes at most %d users; choose their cgroup with --cgroup", sampler.MaxUsers)
	}
	return uids, nil
}
