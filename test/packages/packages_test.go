// Package packages tests what scripts/build-dist makes, without installing it.
package packages

import (
	"debug/elf"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// buildDist builds the packages of one architecture, and unpacks the .deb into a folder named root beside them.
func buildDist(t *testing.T, arch string) (dist string) {
	dist = t.TempDir()
	testenv.Run(t, "env", "VERSION=v1.2.3-rc1", "COMMIT=c0ffee", "ARCHES="+arch, filepath.Join(harness.Root(), "scripts/build-dist"), dist)
	testenv.Run(t, "dpkg-deb", "-x", dist+"/kprof_1.2.3~rc1-1_"+arch+".deb", dist+"/root")
	return dist
}

func TestPackages(t *testing.T) {
	dist := buildDist(t, runtime.GOARCH)
	shell := func(command string) string { return testenv.Run(t, "bash", "-ec", `cd "$0"; `+command, dist) }
	kprof := dist + "/root/usr/bin/kprof"

	t.Run("contents", func(t *testing.T) {
		for _, tool := range []string{"rpm", "man", "systemd-analyze"} {
			testenv.Tool(t, tool)
		}
		for _, c := range []struct{ command, pattern string }{
			{`sha256sum -c SHA256SUMS`, `^(\S+: OK\n){3}$`},
			{`root/usr/bin/kprof version`, `^kprof 1\.2\.3~rc1 \(commit c0ffee,`},
			{`tar -xf *.tar.gz; cmp kprof-*/kprof root/usr/bin/kprof`, `^$`},
			{`cat root/usr/share/doc/kprof/THIRD-PARTY`, `(?s)== github.com/google/pprof\s+Apache License`},
			{`dpkg-deb -c *.deb`, `(?s)-rw------- root/root [^\n]*/etc/kprof/kprof.env.*/perf-paranoid.conf.*/vendor-completions/_kprof`},
			{`rpm -qp --qf '%{VERSION} %{LICENSE}\n' -l *.rpm`,
				`(?s)^1\.2\.3~rc1 MIT.*/usr/bin/kprof\n.*/kprof.service\n/usr/share/.*/kprof.1.gz`},
			{`man --warnings -l root/usr/share/man/man1/* 2>&1 >manual`, `^$`},
			{`man -l root/usr/share/man/man1/*`, `(?s)KPROF RECORD.*-F, --frequency N.*KPROF SERVE.*\n +sudo kprof serve --otlp.*--keep TIME`},
			{`. root/usr/share/bash-completion/completions/kprof; complete -p kprof`, `-F \S+ kprof`},
			{`root/usr/bin/kprof manual 2>&1 || true`, `there is no command "manual"`},
			{`sed "s|/usr/bin/|$PWD/root&|" root/usr/lib/systemd/system/kprof.service >kprof.service; systemd-analyze verify --man=no ./kprof.service 2>&1`,
				`^$`},
		} {
			harness.ExpectText(t, shell(c.command), c.pattern)
		}
	})

	t.Run("static", func(t *testing.T) {
		binary, err := elf.Open(kprof)
		harness.Must(t, err)
		defer binary.Close()
		if binary.Section(".interp") != nil || binary.Section(".dynamic") != nil {
			t.Error("it is linked dynamically")
		}
	})

	t.Run("records", func(t *testing.T) {
		testenv.NeedRoot(t)
		record := harness.Command(t, kprof, "-F", "999", "--", harness.Workload(t, "cpu.c"), "split", "0.3")
		record.Profile().InUserMode().ExpectMostly(t, `main;split`, 0.9)
	})
}
