package process

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Watch notices when the processes and threads that were asked for have ended.
type Watch struct {
	done      chan struct{}
	processes []*os.File
	// threads are their stat files, which stay theirs even if the TID is reused.
	threads []*os.File
}

// WatchTargets fails if one of the PIDs is not a process, or one of the TIDs not a thread.
func WatchTargets(pids, tids []uint32) (*Watch, error) {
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
	for _, tid := range tids {
		file, err := os.Open(fmt.Sprintf("/proc/%d/task/%[1]d/stat", tid))
		if err != nil {
			w.Close()
			return nil, explainThread(tid, err)
		}
		w.threads = append(w.threads, file)
	}
	if len(pids)+len(tids) > 0 {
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
		return fmt.Errorf("%d is a thread, not a process; give the Tgid that /proc/%d/status shows, or use -t for that thread alone", pid, pid)
	}
	return fmt.Errorf("cannot watch process %d: %w", pid, err)
}

func explainThread(tid uint32, err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("there is no thread %d; find the TID with ps -eL or top -H", tid)
	}
	return fmt.Errorf("cannot watch thread %d: %w", tid, err)
}

// wait uses the fact that a pidfd becomes readable when its process ends. Threads are polled, since they have none before Linux 6.9.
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
	for _, thread := range w.threads {
		if !waitForThread(thread) {
			return
		}
	}
	close(w.done)
}

// waitForThread returns true when the thread has ended, and false if its file is closed first.
func waitForThread(file *os.File) bool {
	buffer := make([]byte, 1024)
	for ; ; time.Sleep(100 * time.Millisecond) {
		n, err := file.ReadAt(buffer, 0)
		if errors.Is(err, os.ErrClosed) {
			return false
		}
		// The first thread of a process stays as a zombie while the others run.
		if status, ok := parseStat(string(buffer[:n])); !ok || status.zombie {
			return true
		}
	}
}

// Done is closed when all the targets have ended. With none, it never is.
func (w *Watch) Done() <-chan struct{} { return w.done }

// Close ends the watching.
func (w *Watch) Close() {
	for _, file := range slices.Concat(w.processes, w.threads) {
		file.Close()
	}
}
