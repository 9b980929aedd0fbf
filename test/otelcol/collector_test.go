package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/serve/export"
	"github.com/kprof/kprof/test/harness"
)

// The test binary is the collector too, which saves linking it twice.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "--config" {
		main()
		return
	}
	harness.Main(m)
}

const config = `
receivers: {otlp: {protocols: {%s: {endpoint: "%s"}}}}
exporters: {debug: {verbosity: detailed}}
service:
  telemetry: {metrics: {level: none}}
  pipelines: {profiles: {receivers: [otlp], exporters: [debug]}}
`

func TestModuleAttributeArrivesAtACollector(t *testing.T) {
	for protocol, other := range map[string]string{"http": "grpc", "grpc": "http"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			pushToCollector(t, protocol, other)
		})
	}
}

func pushToCollector(t *testing.T, protocol, other string) {
	testenv.NeedRoot(t)
	kprof := harness.Kprof(t)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	free.Close()
	path := filepath.Join(t.TempDir(), "config.yaml")
	harness.Must(t, os.WriteFile(path, fmt.Appendf(nil, config, protocol, free.Addr()), 0o600))
	self, err := os.Executable()
	harness.Must(t, err)
	collector := harness.Command(t, self, "--config", path, "--feature-gates", "service.profilesSupport").Begin()
	defer func() { t.Logf("the collector said: %.6000s", &collector.Err) }()
	harness.Eventually(t, "the collector", func() bool { return strings.Contains(collector.Err.String(), "Everything is ready") })

	open := map[string]func(export.Endpoint, export.Labels) (export.Destination, error){"http": export.NewHTTPCollector, "grpc": export.NewGRPCCollector}
	mistake := push(t, open[other], "http://"+free.Addr().String(), nil)
	t.Log(mistake)
	harness.ExpectText(t, fmt.Sprint(mistake), `--otlp-protocol`)

	load := harness.Command(t, harness.Workload(t, "kernel.c"), "files", "600", ".").Begin()
	server := harness.Command(t, kprof, "serve", "--listen", "none", "--window", "1s", "-F", "99", "-p", load.PID(),
		"--otlp", "http://"+free.Addr().String(), "--otlp-protocol", protocol, "--label", "env=test").Begin()
	defer func() { t.Logf("kprof said: %s", &server.Err) }()
	harness.Eventually(t, "a profile", func() bool { return strings.Contains(collector.Err.String(), "churn_files") })
	harness.Must(t, server.Process.Signal(syscall.SIGTERM))
	if log := server.Succeed().Err.String(); strings.Contains(log, "warning: otlp") {
		t.Error(log)
	}
	for _, pattern := range []string{`service.name: Str\(kprof\)`, `env: Str\(test\)`, `-> module: Str\(\w+`, `-> subsystem: Str\(\w+`, `-> comm: Str\(kernel\)`} {
		harness.ExpectText(t, collector.Err.String(), pattern)
	}
}
