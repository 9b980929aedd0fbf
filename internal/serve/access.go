package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/kprof/kprof/internal/serve/secret"
)

// Access says who may read profiles, which show kernel addresses and what runs.
type Access struct {
	Token secret.Source
	// LocalNamesOnly keeps out a web page whose own name has been made to resolve to loopback.
	LocalNamesOnly bool
}

func (a Access) guard(handler http.HandlerFunc) http.Handler {
	needsToken := a.Token.IsSet()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case a.LocalNamesOnly && !isLocalName(r.Host):
			http.Error(w, "kprof answers only to localhost and loopback addresses; behind a proxy, give it a token", http.StatusForbidden)
		case needsToken && !a.hasToken(r):
			w.Header().Set("WWW-Authenticate", `Basic realm="kprof"`)
			http.Error(w, "send kprof's token as a bearer token, or as the password of any user", http.StatusUnauthorized)
		default:
			handler(w, r)
		}
	})
}

func isLocalName(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback() || strings.EqualFold(strings.TrimSuffix(name, "."), "localhost")
}

func (a Access) hasToken(r *http.Request) bool {
	_, given, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = token
	}
	wanted, err := a.Token.Read()
	// Digests are of one length, so the time taken says nothing of the token's.
	givenDigest, wantedDigest := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(wanted))
	return err == nil && subtle.ConstantTimeCompare(givenDigest[:], wantedDigest[:]) == 1
}
