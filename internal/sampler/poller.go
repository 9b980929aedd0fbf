package sampler

import (
	"time"

	"golang.org/x/sys/unix"
)

// poller waits on all buffers at once. It is edge-triggered: a buffer that merely holds data does not wake it.
type poller struct{ epoll, wakeup int }

func newPoller() (*poller, error) {
	p := &poller{-1, -1}
	var err error
	if p.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err == nil {
		p.wakeup, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	}
	if err == nil {
		err = p.add(p.wakeup)
	}
	if err != nil {
		p.close()
		return nil, explainBPFError("wait for samples", err)
	}
	return p, nil
}

func (p *poller) add(fd int) error {
	return unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET})
}

// An error here is an interrupted wait, which only makes the next read come early.
func (p *poller) wait(timeout time.Duration) {
	var ready [64]unix.EpollEvent
	_, _ = unix.EpollWait(p.epoll, ready[:], int(timeout.Milliseconds()))
}

func (p *poller) interrupt() { _, _ = unix.Write(p.wakeup, native.AppendUint64(nil, 1)) }

func (p *poller) close() {
	unix.Close(p.epoll)
	unix.Close(p.wakeup)
}
