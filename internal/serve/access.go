package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/kprof/kprof/internal/serve/secret"
)

// Access says who may read profiles, which show kernel addresses and what runs.
type Access struct {
	Token secret.Source
	// LocalNamesOnly refuses a Host header that is not a loopback name, which defeats DNS rebinding.
	LocalNamesOnly bool
}

const minTokenLength = 16

// The errors of NewAccess that are mistakes on the command line. ErrUnprotected reads on from the address.
var (
	ErrTokenAndNoAuth = errors.New("--no-auth lets anyone in, but a token is given too; give one of them")
	ErrUnprotected    = errors.New("would show kernel addresses and what runs to the network; give --token-file or $KPROF_TOKEN, or else --no-auth")
)

// NewAccess decides who may read from a server that listens at an address. If a token is set, it must be readable and
// long enough, and every client needs it. With none, the address must be loopback unless noAuth lets anyone in.
func NewAccess(address net.IP, token secret.Source, noAuth bool) (Access, error) {
	switch {
	case token.IsSet() && noAuth:
		return Access{}, ErrTokenAndNoAuth
	case token.IsSet():
		return Access{Token: token}, checkToken(token)
	case address.IsLoopback():
		return Access{LocalNamesOnly: true}, nil
	case noAuth:
		return Access{}, nil
	}
	return Access{}, ErrUnprotected
}

func checkToken(source secret.Source) error {
	token, err := source.Read()
	if err != nil {
		return fmt.Errorf("--token-file: %w", err)
	}
	if len(token) < minTokenLength {
		return fmt.Errorf("the token in %s could be guessed; give one of at least %d characters", source, minTokenLength)
	}
	return nil
}

// guard calls a handler only for the requests that are allowed.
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
