// Package serve tests kprof serve as a whole, on processes that the tests start.
package serve

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type server struct {
	*harness.Process
	t   testing.TB
	url string
}

// start runs kprof serve on a free port of loopback, and waits until it listens.
func start(t testing.TB, args ...string) *server {
	t.Helper()
	testenv.NeedRoot(t)
	s := &server{t: t, Process: harness.Command(t, harness.Kprof(t), append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...).Begin()}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("kprof said:\n%s", &s.Err)
		}
	})
	listening := regexp.MustCompile(`Listening on (\S+)\n`)
	harness.Eventually(t, "kprof to listen", func() bool { return listening.MatchString(s.Err.String()) })
	s.url = listening.FindStringSubmatch(s.Err.String())[1]
	return s
}

func (s *server) stop() {
	s.t.Helper()
	harness.Must(s.t, s.Cmd.Process.Signal(syscall.SIGTERM))
	s.Succeed()
}

func (s *server) get(path string) []byte {
	s.t.Helper()
	body, status, err := fetch(s.url + path)
	if err != nil || status != http.StatusOK {
		s.t.Fatalf("%s: status %d, %v: %s", path, status, err, body)
	}
	return body
}

func fetch(url string) (body []byte, status int, err error) {
	response, err := http.Get(url)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return body, response.StatusCode, err
}

// metric adds up the series that start with a prefix.
func (s *server) metric(prefix string) (sum float64) {
	s.t.Helper()
	for line := range strings.Lines(string(s.get("/metrics"))) {
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			harness.Must(s.t, err)
			sum += value
		}
	}
	return sum
}
