package deadline

import (
	"errors"
	"slices"
	"syscall"
	"time"
)

// ErrBusy marks a failure that lasts only while one of kprof's own limits is reached.
var ErrBusy = errors.New("over a limit for now")

var passingErrors = []error{
	ErrStuck, ErrBusy, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EAGAIN, syscall.EINTR, syscall.EIO,
	syscall.ETIMEDOUT, syscall.ENOTCONN, syscall.ESTALE,
}

// MayPass reports whether the same call may well succeed later.
func MayPass(err error) bool {
	return err != nil && slices.ContainsFunc(passingErrors, func(passing error) bool { return errors.Is(err, passing) })
}

// Backoff spaces out the attempts at something that fails. Times are nanoseconds, and the zero value is due at once.
type Backoff struct{ next, pause uint64 }

// Due reports whether it is time for another attempt.
func (b *Backoff) Due(now uint64) bool { return now >= b.next }

// Failed puts the next attempt off, by 20 ms at first and by a second at most.
func (b *Backoff) Failed(now uint64) {
	b.pause = min(max(2*b.pause, uint64(20*time.Millisecond)), uint64(time.Second))
	b.next = now + b.pause
}
