package sampler

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// poller waits on all buffers at once. It is edge-triggered: a buffer that merely holds data does not wake it.
// It waits in Go's own poller, since a blocking system call keeps the runtime's monitor thread busy.
type poller struct {
	epoll int
	file  *os.File
	conn  syscall.RawConn
}

func newPoller() (*poller, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err == nil {
		err = unix.SetNonblock(epoll, true)
	}
	if err != nil {
		return nil, explainBPFError("wait for samples", err)
	}
	p := &poller{epoll: epoll, file: os.NewFile(uintptr(epoll), "epoll")}
	p.conn, err = p.file.SyscallConn()
	return p, err
}

func (p *poller) add(fd int) error {
	return unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET})
}

// The errors here are the timeout and close, and both simply end the wait.
func (p *poller) wait(timeout time.Duration) {
	var ready [64]unix.EpollEvent
	_ = p.file.SetReadDeadline(time.Now().Add(timeout))
	_ = p.conn.Read(func(epoll uintptr) bool {
		count, _ := unix.EpollWait(int(epoll), ready[:], 0)
		return count > 0
	})
}

func (p *poller) close() { p.file.Close() }
