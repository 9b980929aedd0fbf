package export

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/serve/otlp"
)

// reply is a canned answer. Its fields are names and values in turn.
type reply struct {
	status int
	body   string
	fields []string
}

// expectVerdict delivers to a receiver that gives one reply. What it wants is the start of the verdict, and then words of the error.
func expectVerdict(t *testing.T, route string, r reply, want string) {
	t.Helper()
	endpoint := receiver(t, func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/elsewhere" {
			t.Error("a redirect was followed")
		}
		w.Header().Set("Location", "/elsewhere")
		for pair := range slices.Chunk(r.fields, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(r.status)
		fmt.Fprint(w, r.body)
	})
	err, got := must(pushes[route](endpoint, usualLabels())).Deliver(t.Context(), Payload{Body: pprof.Compress(nil)}), "retried"
	if asked, ok := errors.AsType[postponement](err); ok {
		got = fmt.Sprint("wait ", asked.wait.Round(time.Minute))
	} else if isRefusal(err) {
		got = "refused"
	} else if err == nil {
		got = "delivered"
	}
	if verdict, words, _ := strings.Cut(want, ": "); got != verdict || !strings.Contains(fmt.Sprint(err), words) {
		t.Errorf("%s, %#v: %s (%v), want %s", route, r, got, err, want)
	}
}

func TestEachProtocolRetriesItsOwnStatuses(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for route := range pushes {
		retried := []int{429, 502, 503, 504}
		if route == "ingest" {
			retried = append(retried, 401, 403, 408, 500, 501)
		}
		for _, status := range []int{302, 400, 401, 403, 404, 408, 413, 422, 429, 500, 501, 502, 503, 504} {
			want := "refused"
			if slices.Contains(retried, status) {
				want = "retried"
			}
			expectVerdict(t, route, reply{status: status}, want)
		}
		for after, want := range map[string]string{"120": "wait 2m0s", inAnHour: "wait 1h0m0s", "-1": "retried", "soon": "retried"} {
			expectVerdict(t, route, reply{503, "", []string{"Retry-After", after}}, want)
		}
		expectVerdict(t, route, reply{200, "<!doctype html><title>Parca</title>", nil}, `refused: "text/html"`)
	}
}

func TestOnlyAnOutageMakesA422Pass(t *testing.T) {
	for words, want := range map[string]string{
		"unavailable: service is unavailable":                                      "retried",
		"deadline_exceeded: context deadline exceeded":                             "retried",
		"at least 1 live replicas required, could only find 0":                     "retried",
		"invalid_argument: sample type contains -":                                 "refused",
		`invalid_argument: profile series '{zone=\"unavailable\"}' has 31 labels`:  "refused",
		"resource_exhausted: Maximum active series limit exceeded (5001 of 5000).": "refused",
	} {
		expectVerdict(t, "ingest", reply{422, `{"code":"unknown","message":"pushing IngestInput-pprof failed ` + words + `"}`, nil}, want)
	}
}

const partialSuccess, warningOnly = "\x0a\x07\x08\x02\x12\x03old", "\x0a\x05\x12\x03old"

func TestOnlyAnOTLPResponseIsSuccess(t *testing.T) {
	protobuf := []string{"Content-Type", "application/x-protobuf"}
	for _, c := range []struct {
		reply
		want string
	}{
		{reply{200, "", protobuf}, "delivered"}, {reply{200, warningOnly, protobuf}, "delivered"},
		{reply{200, "", nil}, "refused: no content type"}, {reply{204, "", nil}, "refused: no content type"},
		{reply{200, partialSuccess, protobuf}, `refused: rejected 2 profiles: "old"`},
		{reply{200, "OK", nil}, "refused: --otlp-protocol grpc"}, {reply{200, "<html>", protobuf}, "refused"},
		{reply{200, "", []string{"Content-Type", "text/html"}}, "refused"}, {reply{200, "{}", []string{"Content-Type", "application/json"}}, "refused"},
		{reply{415, "", nil}, "refused: --otlp-protocol grpc"},
		{reply{200, "\x0a", append(protobuf, "Content-Length", "9")}, "retried"},
		{reply{400, "\x08\x03\x12\x03bad", protobuf}, `refused: 400 "bad"`},
	} {
		expectVerdict(t, "otlp", c.reply, c.want)
	}
}

func TestGRPCStatusDecides(t *testing.T) {
	ending := func(code int, body string, more ...string) reply {
		prefix := ""
		if body != "" {
			prefix = http.TrailerPrefix
		}
		return reply{200, body, append(more, "Content-Type", "application/grpc+proto", prefix+"Grpc-Status", fmt.Sprint(code))}
	}
	framed := func(message string) string { return string(otlp.Frame([]byte(message))) }
	for code := 1; code <= 17; code++ {
		want := "refused: at 100%"
		if slices.Contains([]int{1, 4, 10, 11, 14, 15}, code) {
			want = "retried: at 100%"
		}
		expectVerdict(t, "grpc", ending(code, "", "Grpc-Message", "at%20100%25"), want)
	}
	expectVerdict(t, "grpc", ending(0, framed("")), "delivered")
	expectVerdict(t, "grpc", ending(14, framed("")), "retried: UNAVAILABLE")
	expectVerdict(t, "grpc", ending(0, framed(partialSuccess)), "refused: rejected 2")
	for _, body := range []string{"", framed("<html>"), framed("")[:4], framed("") + framed(""), "\x01" + framed("")[1:]} {
		expectVerdict(t, "grpc", ending(0, body), "refused: not OTLP")
	}
	expectVerdict(t, "grpc", reply{200, framed(""), []string{"Content-Type", "application/grpc"}}, "refused: not OTLP")
}
