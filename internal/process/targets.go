package process

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Watch notices when the processes that were asked for have ended.
type Watch struct {
	done      chan struct{}
	processes []*os.File
}

// WatchTargets fails if one of the PIDs is not a process.
func WatchTargets(pids []uint32) (*Watch, error) {
	w := &Watch{done: make(chan struct{})}
	for _, pid := range pids {
		fd, err := unix.PidfdOpen(int(pid), 0)
		if err == nil {
			err = unix.SetNonblock(fd, true)
		}
		if err != nil {
			w.Close()
			return nil, explainTarget(pid, err)
		}
		w.processes = append(w.processes, os.NewFile(uintptr(fd), "pidfd"))
	}
	if len(pids) > 0 {
		go w.wait()
	}
	return w, nil
}

func explainTarget(pid uint32, err error) error {
	_, statErr := os.Stat(fmt.Sprintf("/proc/%d", pid))
	switch {
	case statErr != nil:
		return fmt.Errorf("there is no process %d; find the PID with ps or pgrep", pid)
	case errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT):
		return fmt.Errorf("%d is a thread, not a process; give the Tgid that /proc/%d/status shows", pid, pid)
	}
	return fmt.Errorf("cannot watch process %d: %w", pid, err)
}

// wait uses the fact that a pidfd becomes readable when its process ends.
func (w *Watch) wait() {
	for _, process := range w.processes {
		raw, err := process.SyscallConn()
		if err == nil {
			err = raw.Read(func(fd uintptr) bool {
				ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
				return ready > 0
			})
		}
		if err != nil {
			return
		}
	}
	close(w.done)
}

// Done is closed when all the processes have ended. With none, it never is.
func (w *Watch) Done() <-chan struct{} { return w.done }

// Close ends the watching.
func (w *Watch) Close() {
	for _, process := range w.processes {
		process.Close()
	}
}
