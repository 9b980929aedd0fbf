package harness

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// JavaClasses compiles test/workloads/java with the JDK on PATH, and returns the class path.
func JavaClasses(t testing.TB) string {
	t.Helper()
	sources, err := filepath.Glob(filepath.Join(Root(), "test/workloads/java/*.java"))
	Must(t, err)
	return once(t, "classes", nil, "javac", func(output string) []string {
		return append([]string{"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-d", output}, sources...)
	})
}

// Java starts a program of test/workloads/java, and waits for its first line. The arguments are those of the java command.
func Java(t testing.TB, args ...string) *Process {
	t.Helper()
	p := Command(t, "java", append([]string{"-cp", JavaClasses(t)}, args...)...).Begin()
	Eventually(t, "Java to start", func() bool { return strings.Contains(p.Out.String(), "\n") })
	return p
}

// Browse asks a web server on loopback for pages, over two connections, until the test ends.
func Browse(t testing.TB, port string) {
	var clients sync.WaitGroup
	for range 2 {
		clients.Go(func() {
			client := http.Client{Transport: new(http.Transport)}
			defer client.CloseIdleConnections()
			for t.Context().Err() == nil {
				response, err := client.Get("http://127.0.0.1:" + port + "/items/42")
				if err != nil {
					t.Error(err)
					return
				}
				_, _ = io.Copy(io.Discard, response.Body) // the next request shows any failure
				response.Body.Close()
			}
		})
	}
	t.Cleanup(clients.Wait)
}
