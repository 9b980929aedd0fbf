package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/pflag"

	"github.com/kprof/kprof/internal/serve"
	"github.com/kprof/kprof/internal/serve/secret"
)

const listenNowhere = "none"

// listenFlags choose where serve answers, and whom.
type listenFlags struct {
	address, tokenFile string
	noAuth             bool
	serverKeys         keyPairFlags
}

func (f *listenFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "listen", "127.0.0.1:7071", "answer HTTP at `ADDR`, or none; beyond loopback it needs a token or --no-auth")
	flags.StringVar(&f.tokenFile, "token-file", "", "ask clients for the token in `FILE` (default: $KPROF_TOKEN, if set)")
	flags.BoolVar(&f.noAuth, "no-auth", false, "let anyone who can reach --listen read profiles")
	f.serverKeys.register(flags, "tls", "answer HTTPS")
}

func (f *listenFlags) scheme() string {
	if f.serverKeys.cert != "" {
		return "https"
	}
	return "http"
}

// listen returns a nil Listener for --listen none.
func (f *listenFlags) listen() (net.Listener, serve.Access, error) {
	if f.address == listenNowhere {
		return nil, serve.Access{}, nil
	}
	address, err := net.ResolveTCPAddr("tcp", f.address)
	if err != nil || f.address == "" {
		return nil, serve.Access{}, usageErrorf("--listen: %q is not an address; give one such as 127.0.0.1:7071 or :7071, or none", f.address)
	}
	access, err := serve.NewAccess(address.IP, secret.Source{File: f.tokenFile, Variable: "KPROF_TOKEN"}, f.noAuth)
	switch {
	case errors.Is(err, serve.ErrTokenAndNoAuth):
		return nil, access, usageError{err}
	case errors.Is(err, serve.ErrUnprotected):
		return nil, access, usageErrorf("--listen %s %w", f.address, err)
	case err != nil:
		return nil, access, err
	}

	var secure *tls.Config
	if load, err := f.serverKeys.loader(); err != nil {
		return nil, access, err
	} else if load != nil {
		secure = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return load() }}
	}
	listener, err := serve.Listen(address, secure)
	return listener, access, err
}

// keyPairFlags are --PREFIX-cert and --PREFIX-key.
type keyPairFlags struct{ prefix, cert, key string }

func (f *keyPairFlags) register(flags *pflag.FlagSet, prefix, purpose string) {
	f.prefix = prefix
	flags.StringVar(&f.cert, prefix+"-cert", "", purpose+" with the PEM certificate in `FILE`")
	flags.StringVar(&f.key, prefix+"-key", "", "that certificate's key `FILE`")
}

// loader returns nil if neither flag is given. The files are read at each handshake, so they can be renewed.
func (f *keyPairFlags) loader() (func() (*tls.Certificate, error), error) {
	if f.cert == "" && f.key == "" {
		return nil, nil
	} else if f.cert == "" || f.key == "" {
		return nil, usageErrorf("--%[1]s-cert and --%[1]s-key go together; give both", f.prefix)
	}
	load := func() (*tls.Certificate, error) {
		pair, err := secret.ReadKeyPair(f.cert, f.key)
		if err != nil {
			return nil, fmt.Errorf("--%[1]s-cert and --%[1]s-key: %[2]w; give a PEM certificate and its key", f.prefix, err)
		}
		return &pair, nil
	}
	_, err := load()
	return load, err
}
