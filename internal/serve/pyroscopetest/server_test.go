package pyroscopetest

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func TestEachRuleIsEnforced(t *testing.T) {
	for want, change := range map[string]func(*Server, *profile.Profile){
		"200 ":                    func(*Server, *profile.Profile) {},
		"429 rate limit":          func(_ *Server, p *profile.Profile) { p.Comments = []string{strings.Repeat("x", maxBurst)} },
		"422 ingestion window":    func(s *Server, _ *profile.Profile) { s.Now = s.Now.Add(61 * time.Minute) },
		"422 contains -":          func(_ *Server, p *profile.Profile) { p.SampleType[1].Type = "page-faults" },
		"422 service is unavaila": func(s *Server, _ *profile.Profile) { s.StorageDown.Store(true) },
		"422 samples count": func(_ *Server, p *profile.Profile) {
			for range maxSamples {
				p.Sample = append(p.Sample, &profile.Sample{Value: []int64{1, 1}})
			}
		},
		"422 too many labels": func(_ *Server, p *profile.Profile) {
			for i := range 24 {
				p.Sample[0].Label[fmt.Sprint("l", i)] = []string{"v"}
			}
		},
	} {
		s, p := &Server{Now: stackstest.Start}, stackstest.Profile(stackstest.Stack(strings.Repeat("f ", maxDepth)+"leaf", 1))
		change(s, p)
		w := httptest.NewRecorder()
		s.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/ingest?format=pprof&name=kprof{host=box}", bytes.NewReader(pprof.Pack(p))))
		if status, words, _ := strings.Cut(want, " "); fmt.Sprint(w.Code) != status || !strings.Contains(w.Body.String(), words) {
			t.Errorf("got %d %s, want %s", w.Code, w.Body, want)
		}
		for _, stored := range s.Stored() {
			if leaf := stored.Sample[0].Location[0].Line[0].Function.Name; w.Code != http.StatusOK || leaf != "f" {
				t.Errorf("%s: a stack that ends in %s was stored", want, leaf)
			}
		}
	}
}
