package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
)

// startZeroReader starts a process that stays busy in the kernel, and returns its PID.
func startZeroReader(t *testing.T) string {
	t.Helper()
	testenv.NeedRoot(t)
	cmd := exec.Command(testenv.Tool(t, "dd"), "if=/dev/zero", "of=/dev/null", "bs=1M")
	cmd.Env = []string{}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return strconv.Itoa(cmd.Process.Pid)
}

// pane is kprof top in a tmux of its own. Afterwards it shows the exit status, and whether the terminal's modes are as before.
type pane struct {
	*testing.T
	dir string
}

func startTop(t *testing.T, target string) pane {
	t.Helper()
	p := pane{t, t.TempDir()}
	script := fmt.Sprintf(`before=$(stty -g); echo scrollback
		sh -c 'echo $$ >pid; exec "$0" top -p %s -i 200ms -F 499' '%s'
		echo "status $? $(test "$before" = "$(stty -g)" && echo restored)"; read _`, target, testenv.Tool(t, "kprof"))
	p.tmux("new-session", "-d", "-x", "100", "-y", "24", "-c", p.dir, "sh", "-c", script)
	t.Cleanup(func() { p.tmux("kill-server") })
	p.await(`(?m)^> .*% .*\n`)
	return p
}

func (p pane) tmux(args ...string) string {
	p.Helper()
	// A socket's path is short, so it is given from inside its folder.
	return testenv.Run(p.T, "env", append([]string{"-C", p.dir, testenv.Tool(p.T, "tmux"), "-u", "-f", os.DevNull, "-S", "socket"}, args...)...)
}

func (p pane) press(keys ...string) {
	p.Helper()
	p.tmux(append([]string{"send-keys"}, keys...)...)
}

func (p pane) await(pattern string) []string {
	p.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		screen := p.tmux("capture-pane", "-p")
		if match := regexp.MustCompile(pattern).FindStringSubmatch(screen); match != nil {
			return match
		} else if time.Now().After(deadline) {
			p.Fatalf("%q is not on the screen:\n%s", pattern, screen)
		}
	}
}

func (p pane) awaitRestored() {
	p.Helper()
	p.await(`(?s)^scrollback\n.*status 0 restored`)
	if modes := p.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}"); modes != "0 1\n" {
		p.Errorf("the alternate screen and the cursor are %q", modes)
	}
}

func TestTopInATerminal(t *testing.T) {
	p := startTop(t, startZeroReader(t))
	p.press("/", "vmlinux", "Enter", "Enter")
	p.await(`module vmlinux › Functions`)
	p.press("/", "vfs_read", "Enter")
	p.await(`(?m)^> .* vfs_read +vmlinux`)
	p.press("Enter")
	p.await(`(?s)Callers of vfs_read.*\n> [^\n]*sys_read`)

	p.press("4", "p")
	samples := p.await(`(?s)\[paused\]: [^\n]* in ([\d,]+) samples.*> [^\n]* dd `)[1]
	p.tmux("resize-window", "-x", "50", "-y", "10")
	p.press("w")
	saved := p.await(`^(?:.*\n){9}Saved (\S+)`)[1]
	if report := runView(t, "report", filepath.Join(p.dir, saved)); !strings.Contains(report, " in "+samples+" samples") {
		t.Errorf("the screen had %s samples, and the saved profile has:\n%s", samples, report)
	}
	p.tmux("resize-window", "-x", "100", "-y", "24")
	p.press("q")
	p.awaitRestored()
}

func TestTopRestoresTheTerminal(t *testing.T) {
	target := startZeroReader(t)
	t.Run("Ctrl-C", func(t *testing.T) {
		p := startTop(t, target)
		p.press("C-c")
		p.awaitRestored()
	})
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT} {
		t.Run(signal.String(), func(t *testing.T) {
			p := startTop(t, target)
			written, _ := os.ReadFile(filepath.Join(p.dir, "pid"))
			pid, err := strconv.Atoi(strings.TrimSpace(string(written)))
			if err == nil {
				err = syscall.Kill(pid, signal)
			}
			if err != nil {
				t.Fatal(err)
			}
			p.awaitRestored()
		})
	}
}

func TestTopInAPipe(t *testing.T) {
	out := runView(t, "top", "-p", startZeroReader(t), "--by", "process", "-i", "300ms", "-d", "1", "-F", "499")
	if !regexp.MustCompile(`100.0% .* dd +\d+\n`).MatchString(out) || strings.Contains(out, "\x1b") {
		t.Errorf("got:\n%s", out)
	}
}
