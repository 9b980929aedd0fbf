package harness

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
)

// Process is a program that a test started, in a folder of its own and with an environment of PATH alone.
type Process struct {
	*exec.Cmd
	Out, Err Output
	t        testing.TB
}

// Output gathers what a running program prints.
type Output struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.Write(p)
}

func (o *Output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.String()
}

// Command prepares a program to be started.
func Command(t testing.TB, program string, args ...string) *Process {
	p := &Process{Cmd: exec.Command(testenv.Tool(t, program), args...), t: t}
	p.Dir, p.Env, p.Stdout, p.Stderr = t.TempDir(), []string{"PATH=/usr/bin:/bin:/usr/sbin"}, &p.Out, &p.Err
	p.SysProcAttr, p.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	return p
}

// Begin starts the program. It and its children are ended with the test, which fails if it reported a data race.
func (p *Process) Begin() *Process {
	p.t.Helper()
	Must(p.t, p.Start())
	p.t.Cleanup(func() {
		if p.ProcessState == nil {
			_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
			_ = p.Wait()
		}
		// A program that is killed cannot report a race through its exit status.
		if messages := p.Err.String(); strings.Contains(messages, "WARNING: DATA RACE") {
			p.t.Errorf("%s has a data race:\n%s", p.Cmd, messages)
		}
	})
	return p
}

// PID returns the program's PID as an argument.
func (p *Process) PID() string { return strconv.Itoa(p.Process.Pid) }

// Status waits for the program to end.
func (p *Process) Status() int {
	p.t.Helper()
	if p.Process == nil {
		p.Begin()
	}
	if p.ProcessState == nil {
		if err := p.Wait(); !errors.As(err, new(*exec.ExitError)) {
			Must(p.t, err)
		}
	}
	return p.ProcessState.ExitCode()
}

// Succeed waits for the program to end with status 0.
func (p *Process) Succeed() *Process {
	p.t.Helper()
	if status := p.Status(); status != 0 {
		p.t.Fatalf("%s: status %d\n%s", p.Cmd, status, &p.Err)
	}
	return p
}

// Numbers returns the numbers that the program printed.
func (p *Process) Numbers() (numbers []float64) {
	p.t.Helper()
	for field := range strings.FieldsSeq(p.Out.String()) {
		number, err := strconv.ParseFloat(field, 64)
		Must(p.t, err)
		numbers = append(numbers, number)
	}
	return numbers
}

// Profile waits for kprof to succeed, and reads the profile that it wrote by default.
func (p *Process) Profile() Stacks {
	p.t.Helper()
	data, err := os.ReadFile(filepath.Join(p.Succeed().Dir, "cpu.pb.gz"))
	Must(p.t, err)
	return Parse(p.t, data)
}

// Record prepares kprof to sample at 999 Hz.
func Record(t testing.TB, args ...string) *Process {
	t.Helper()
	testenv.NeedRoot(t)
	return Command(t, Kprof(t), append([]string{"-F", "999"}, args...)...)
}

// Eventually waits for a condition, and stops the test if it never holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
