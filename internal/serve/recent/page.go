package recent

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/view/flame"
)

// spans are those that the page offers.
var spans = []time.Duration{10 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, maxTime}

// ServeHTTP answers with the flame graph of the span that ?last= gives, and of the module that ?module= gives.
func (r *Windows) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	module := query.Get("module")
	span, err := time.ParseDuration(cmp.Or(query.Get("last"), maxTime.String()))
	if err != nil || span <= 0 || span > maxTime {
		refuse(w, request, http.StatusBadRequest, errors.New("last must be a time such as 30s, of at most 5m; --dir keeps more"))
		return
	}
	select {
	case r.drawing <- struct{}{}:
		defer func() { <-r.drawing }()
	case <-request.Context().Done():
		return
	}
	set, err := r.sum(span)
	if err != nil {
		refuse(w, request, http.StatusInternalServerError, err)
		return
	}
	if set.Profiles == 0 {
		w.Header().Set("Refresh", "2")
		refuse(w, request, http.StatusServiceUnavailable, errors.New("the first window has not ended yet; this page reloads until it has"))
		return
	}
	graph, err := flame.New(set, module, "")
	if err != nil {
		refuse(w, request, http.StatusNotFound, err)
		return
	}
	graph.Spans = r.spanLinks(span, module)
	if module != "" {
		graph.Index = address(span, "")
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = graph.WriteHTML(w)
}

// spanLinks lists the current span and the usual ones, but for those shorter than a window.
func (r *Windows) spanLinks(current time.Duration, module string) []flame.Link {
	offered := append(slices.Clone(spans), current)
	slices.Sort(offered)
	var links []flame.Link
	for _, span := range slices.Compact(offered) {
		if span >= r.length || span == current {
			links = append(links, flame.Link{Text: spell(span), Address: address(span, module), Current: span == current})
		}
	}
	return links
}

// address is relative, so that it also works behind a proxy that adds a prefix.
func address(span time.Duration, module string) string {
	query := url.Values{"last": {spell(span)}}
	if module != "" {
		query.Set("module", module)
	}
	return "?" + query.Encode()
}

// spell writes a whole number of minutes as 1m, not 1m0s.
func spell(span time.Duration) string { return strings.Replace(span.String(), "m0s", "m", 1) }

// refuse gives a browser a page with a way back, and any other client one line of text.
func refuse(w http.ResponseWriter, request *http.Request, status int, err error) {
	if !strings.Contains(request.Header.Get("Accept"), "text/html") {
		http.Error(w, err.Error(), status)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = flame.WriteError(w, err, flame.Link{Text: "Show all of the last five minutes", Address: address(maxTime, "")})
}
