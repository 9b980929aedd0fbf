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
	"strconv"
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
	http http.Client
}

func newClient(e Endpoint, path string) (*client, error) {
	address := *e.URL
	address.Path, address.RawPath = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), path)+path, ""
	e.URL = &address
	c := &client{Endpoint: e, http: http.Client{
		Timeout:   requestTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: e.TLS, IdleConnTimeout: time.Minute},
		// A redirect would turn the POST into a GET, or take the profile somewhere that nobody chose.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	_, _, err := c.credentials()
	return c, err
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

// post returns the answer to a request that succeeded.
func (c *client) post(ctx context.Context, query url.Values, header http.Header, body []byte) ([]byte, error) {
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
		return nil, fmt.Errorf("%s: %s", c.URL, quote(errors.Unwrap(err).Error(), hidden))
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode/100 == 2 {
		return answer, nil
	}
	return nil, classify(response, fmt.Errorf("%s answered %d %q", c.URL, response.StatusCode, quote(string(answer), hidden)))
}

// quote shortens a receiver's answer for the log, and removes the credentials, since some receivers echo the headers.
func quote(words string, hidden []string) string {
	const longest = 300
	for _, value := range hidden {
		words = strings.ReplaceAll(words, value, "[hidden]")
	}
	return strings.TrimSpace(words[:min(len(words), longest)])
}

func classify(response *http.Response, err error) error {
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		// The credentials are read again at each attempt, so the window stays queued for a new token.
		return fmt.Errorf("%w (check the credentials and --tenant)", err)
	case status == http.StatusNotFound || status/100 == 3:
		return refusal{fmt.Errorf("%w (check the URL)", err)}
	case status < 500 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout:
		return refusal{err}
	}
	after := response.Header.Get("Retry-After")
	if seconds, bad := strconv.ParseUint(after, 10, 32); bad == nil {
		return postponement{err, time.Duration(seconds) * time.Second}
	}
	if date, bad := http.ParseTime(after); bad == nil {
		return postponement{err, max(time.Until(date), 0)}
	}
	return err
}
