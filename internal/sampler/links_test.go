package sampler

import (
	"slices"
	"testing"

	"github.com/cilium/ebpf/link"
)

// reportingLink sends its name when it is closed.
type reportingLink struct {
	link.Link
	name   string
	closed chan<- string
}

func (l reportingLink) Close() error {
	l.closed <- l.name
	return nil
}

func TestLinksCloseNewestFirstAndAReplacedOneIsNotWaitedFor(t *testing.T) {
	replaced, closed := make(chan string), make(chan string, 3)
	var all links
	all.put("recover", reportingLink{name: "old recover", closed: replaced})
	all.put("fork", reportingLink{name: "fork", closed: closed})
	all.put("fork again", reportingLink{name: "fork again", closed: closed})
	all.put("recover", reportingLink{name: "new recover", closed: closed})
	<-replaced
	all.close()
	if got, want := []string{<-closed, <-closed, <-closed}, []string{"new recover", "fork again", "fork"}; !slices.Equal(got, want) {
		t.Errorf("they were closed as %q, want %q", got, want)
	}
}
