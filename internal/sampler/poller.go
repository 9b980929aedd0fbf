package sampler

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// poller wakes the reader when any buffer is filling.
//
// Each buffer is in Go's own poller. An epoll file in between would lose wake-ups, because a perf event reports
// each one only to the first that asks, and Go's poller would ask first.
type poller struct{ ready chan struct{} }

func newPoller() *poller { return &poller{ready: make(chan struct{}, 1)} }

// watch is adopt for a descriptor that has another owner.
func (p *poller) watch(fd int) (*os.File, error) {
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return p.adopt(own)
}

// adopt takes a descriptor over, and watches it until the returned file is closed.
func (p *poller) adopt(fd int) (*os.File, error) {
	err := unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), "buffer")
	if err != nil {
		return file, err
	}
	conn, err := file.SyscallConn()
	if err != nil {
		return file, err
	}
	go func() {
		_ = conn.Read(func(uintptr) (done bool) { // the error says that the file was closed
			p.wake()
			return false
		})
	}()
	return file, nil
}

func (p *poller) wake() {
	select {
	case p.ready <- struct{}{}:
	default:
	}
}

func (p *poller) wait(timeout time.Duration) {
	select {
	case <-p.ready:
	case <-time.After(timeout):
	}
}
