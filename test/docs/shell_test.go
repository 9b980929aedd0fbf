package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/serve/pyroscopetest"
	h "github.com/kprof/kprof/test/harness"
)

// The shell is root's, and kprof runs as nobody unless it follows sudo. So a command that lacks a needed sudo fails.
// The trap lets the shell outlive the SIGTERM that stops a server, and report the server's status.
const prelude = `set -o pipefail; trap : TERM
sudo() { SUDO_UID=65534 SUDO_GID=65534 "$@"; }
kprof() { if [[ $SUDO_UID ]]; then "$KPROF" "$@"; else setpriv --reuid 65534 --regid 65534 --clear-groups "$KPROF" "$@"; fi; }
pidof() { echo $$; }
`

// standInScript makes what the manual's commands name, given the source of a program and a folder on ext4 for it to write in.
const standInScript = `set -e
gcc -g -O1 -fno-inline -o ledger "$1"
printf '#!/bin/sh\ntimeout "${1:-0.2}" %s/ledger\ntrue\n' "$PWD" >app
chmod +x app
printf 'import time\ndef save():\n    while time.process_time() < 0.4:\n        sum(range(1000))\nsave()\n' >save.py
cat /proc/kallsyms >kallsyms

"$KPROF" -F 999 --off-cpu --timeline --causes -- sh -c 'cd "$0" && exec "$1" 1' "$2" "$PWD/app"
cp cpu.pb.gz old.pb.gz; cp cpu.pb.gz new.pb.gz
"$KPROF" flame -o out.folded
perf record -o perf.data -e cpu-clock -F 199 --call-graph dwarf ./app
mv .debug unpacked
chown -R 65534:65534 .

# This is /var/lib/kprof, which only root can read.
install -d -m 700 store; install -m 600 cpu.pb.gz store
`

// shell runs the manual's commands in a folder of its own.
type shell struct {
	t   *testing.T
	dir string
}

func emptyShell(t *testing.T) shell {
	t.Helper()
	testenv.NeedRoot(t)
	dir := t.TempDir()
	h.Must(t, os.Chmod(filepath.Dir(dir), 0o755))
	return shell{t, dir}
}

// makeStandIns returns a folder of programs and recordings.
func makeStandIns(t *testing.T) string {
	t.Helper()
	for _, tool := range []string{"gcc", "perf", "python3", "setpriv", "sqlite3"} {
		testenv.Tool(t, tool)
	}
	sh := emptyShell(t)
	sh.command(standInScript, filepath.Join(h.Root(), "cmd/kprof/testdata/profiles/ledger.c"), h.Mount(t, "ext4", "rw")).Succeed()
	return sh.dir
}

func newShell(t *testing.T, standIns string) shell {
	t.Helper()
	sh := emptyShell(t)
	testenv.Run(t, "cp", "-a", standIns+"/.", sh.dir)
	return sh
}

func (sh shell) command(script string, args ...string) *h.Process {
	p := h.Command(sh.t, "bash", append([]string{"-c", prelude + script, "bash"}, args...)...)
	p.Dir, p.Env = sh.dir, append(p.Env, "KPROF="+h.Kprof(sh.t), "HOME="+sh.dir)
	return p
}

// shorten makes a command quick, and points it at the stand-ins.
func shorten(command string) string {
	for _, rule := range [][2]string{
		{`^go build \./cmd/kprof && sudo \./`, "sudo "},
		{` -d \d+[sm]`, " -d 300ms"},
		{`count=\d+`, "count=8"},
		{`seconds=\d+`, "seconds=1"},
		{`kprof top`, "kprof top -d 600ms -i 300ms"},
		{`kprof serve`, "kprof serve --listen 127.0.0.1:0 --window 1s"},
		{`/var/lib/kprof`, "store"},
		{`since \d\d:\d\d`, "since " + time.Now().Add(-10*time.Minute).Format("15:04")},
		{`until \d\d:\d\d`, "until " + time.Now().Add(10*time.Minute).Format("15:04")},
	} {
		command = regexp.MustCompile(rule[0]).ReplaceAllLiteralString(command, rule[1])
	}
	return command
}

var (
	origin    = regexp.MustCompile(`\w+://[^/ ']+`)
	listening = regexp.MustCompile(`Listening on (\S+)\n`)
)

// run expects a command to succeed. Any URL in it is replaced by that of a server which the test has started.
func (sh shell) run(command string) {
	sh.t.Helper()
	command = shorten(command)
	sh.t.Log(command)
	if strings.Contains(command, "kprof serve") {
		sh.runServer(command)
		return
	}
	if origin.MatchString(command) {
		server, url := sh.startServer(shorten("sudo kprof serve"))
		defer sh.stopServer(server)
		command = origin.ReplaceAllLiteralString(command, url)
	}
	if args, ok := strings.CutPrefix(command, "go tool pprof"); ok {
		command = strings.TrimSpace(testenv.Run(sh.t, "go", "tool", "-n", "pprof")) + args
	}
	sh.command(command).Succeed()
}

// runServer lets a server run until it listens and, if it pushes, until a profile has arrived.
func (sh shell) runServer(command string) {
	sh.t.Helper()
	receiver := new(pyroscopetest.Server)
	server, _ := sh.startServer(origin.ReplaceAllLiteralString(command, pyroscopetest.Listen(sh.t, receiver)))
	if origin.MatchString(command) {
		// An empty window is not pushed, so something must be running.
		h.Eventually(sh.t, "a pushed profile", func() bool {
			sh.command("./app").Succeed()
			return len(receiver.Stored()) > 0
		})
	}
	sh.stopServer(server)
}

func (sh shell) startServer(command string) (server *h.Process, url string) {
	sh.t.Helper()
	const ended = "The server has ended."
	server = sh.command(command + "; status=$?; echo " + ended + "; exit $status").Begin()
	h.Eventually(sh.t, "kprof to listen", func() bool {
		if strings.Contains(server.Out.String(), ended) {
			sh.t.Fatalf("%s ended early:\n%s", command, &server.Err)
		}
		return listening.MatchString(server.Err.String())
	})
	return server, listening.FindStringSubmatch(server.Err.String())[1]
}

func (sh shell) stopServer(server *h.Process) {
	sh.t.Helper()
	h.Must(sh.t, syscall.Kill(-server.Process.Pid, syscall.SIGTERM))
	server.Succeed()
}
