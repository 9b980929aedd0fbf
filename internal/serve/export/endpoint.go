package export

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/serve/secret"
)

const (
	requestTimeout = 30 * time.Second
	maxAnswer      = 64 << 10
)

// Endpoint is a receiver's address, and what it takes to be let in.
type Endpoint struct {
	URL    *url.URL
	Auth   secret.Source // "Bearer TOKEN" or "Basic USER:PASSWORD"
	Tenant string
	TLS    *tls.Config
}

// ExposesCredentials reports whether credentials would leave the machine unencrypted.
func (e Endpoint) ExposesCredentials() bool {
	host := e.URL.Hostname()
	return e.Auth.IsSet() && e.URL.Scheme == "http" && host != "localhost" && !net.ParseIP(host).IsLoopback()
}

// ParseURL checks a receiver's address. Its errors never repeat the address, which may hold a password.
func ParseURL(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	switch {
	case strings.Contains(address, "@"):
		return nil, errors.New("the URL holds credentials, which every user can read in the list of processes; put them in a file or the environment")
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return nil, errors.New("give a URL that starts with http:// or https://, such as http://127.0.0.1:4040")
	case parsed.RawQuery != "" || parsed.Fragment != "":
		return nil, errors.New("give the URL with no ? or # part")
	}
	return parsed, nil
}

// client posts payloads to one path of an Endpoint.
type client struct {
	Endpoint
	http      http.Client
	transport *http.Transport
	// advice is for when the receiver seems to speak another protocol.
	advice string
}

func newClient(e Endpoint, path string) (*client, error) {
	address := *e.URL
	address.Path, address.RawPath = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), path)+path, ""
	e.URL = &address
	// A transport may change its TLS settings, which other endpoints share.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: e.TLS.Clone(), IdleConnTimeout: time.Minute}
	c := &client{Endpoint: e, transport: transport, advice: "check the URL", http: http.Client{
		Timeout:   requestTimeout,
		Transport: transport,
		// A redirect would turn the POST into a GET, or take the profile somewhere that nobody chose.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	_, _, err := c.credentials()
	return c, err
}

// useHTTP2 makes the client speak only HTTP/2, with or without TLS.
func (c *client) useHTTP2() {
	c.transport.Protocols = new(http.Protocols)
	c.transport.Protocols.SetHTTP2(true)
	c.transport.Protocols.SetUnencryptedHTTP2(true)
	// A request that times out does not close its connection, so only a ping finds a dead one.
	c.transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: requestTimeout}
	if c.URL.Scheme == "http" {
		// A proxy forwards only HTTP/1 in the clear.
		c.transport.Proxy = nil
	}
}

// credentials returns the Authorization header, and the strings that must not be shown.
func (c *client) credentials() (header string, hidden []string, err error) {
	if !c.Auth.IsSet() {
		return "", nil, nil
	}
	line, err := c.Auth.Read()
	if err != nil {
		return "", nil, err
	}
	scheme, value, _ := strings.Cut(line, " ")
	value = strings.TrimSpace(value)
	_, password, hasPassword := strings.Cut(value, ":")
	switch {
	case strings.EqualFold(scheme, "Bearer") && value != "":
		return "Bearer " + value, []string{value}, nil
	case strings.EqualFold(scheme, "Basic") && hasPassword:
		encoded := base64.StdEncoding.EncodeToString([]byte(value))
		return "Basic " + encoded, []string{encoded, cmp.Or(password, value)}, nil
	}
	return "", nil, fmt.Errorf(`%s must hold "Bearer TOKEN" or "Basic USER:PASSWORD"`, c.Auth)
}

// post returns the answer, whatever its status. It fails only if none came.
func (c *client) post(ctx context.Context, query url.Values, header http.Header, body []byte) (*answer, error) {
	address := *c.URL
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	header.Set("User-Agent", "kprof")
	if c.Tenant != "" {
		header.Set("X-Scope-OrgID", c.Tenant)
	}
	authorization, hidden, err := c.credentials()
	if err != nil {
		return nil, fmt.Errorf("credentials: %w", err)
	} else if authorization != "" {
		header.Set("Authorization", authorization)
	}

	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unanswered(errors.Unwrap(err), hidden)
	}
	defer response.Body.Close()
	a := &answer{Response: response, from: c, hidden: hidden}
	if a.body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer)); err != nil {
		a.cutShort = fmt.Errorf("%s: %s", c.URL, quote(err.Error(), hidden))
	}
	return a, nil
}

// unanswered describes a request that got no answer. A peer that takes the connection and then breaks it may speak another protocol.
func (c *client) unanswered(cause error, hidden []string) error {
	err := fmt.Errorf("%s: %s", c.URL, quote(cause.Error(), hidden))
	failed, ok := errors.AsType[*net.OpError](cause)
	switch {
	case ok && (failed.Op == "dial" || failed.Op == "proxyconnect") || os.IsTimeout(cause):
		return err
	case c.URL.Scheme == "https":
		// The cause is more often a certificate, of which the advice says nothing.
		return misunderstanding{err}
	}
	return misunderstanding{fmt.Errorf("%w (%s)", err, c.advice)}
}
