package harness

import (
	"path/filepath"
	"strings"
	"testing"
)

// PythonServer starts a web server under an interpreter, and keeps it under load until the test ends.
func PythonServer(t testing.TB, python string) *Process {
	t.Helper()
	server := Command(t, python, "-B", filepath.Join(Root(), "test/workloads/server.py")).Begin()
	Eventually(t, "the server's port", func() bool { return strings.HasSuffix(server.Out.String(), "\n") })
	Browse(t, strings.TrimSpace(server.Out.String()))
	return server
}
