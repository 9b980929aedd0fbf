package debugfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kprof/kprof/internal/objfile/elffile"
)

const (
	defaultStall   = 10 * time.Second
	defaultMaxTime = 5 * time.Minute
	defaultMaxSize = 8 << 30
	// How long a miss, or a server's failure, is remembered. elfutils uses the same for misses.
	retryAfter = 10 * time.Minute
)

// Client fetches debug files from debuginfod servers, into the cache that elfutils and gdb use.
type Client struct {
	servers        []server
	cache          string // the one that is shared
	stall, maxTime time.Duration
	maxSize        int64
	progress       func(status string)

	mutex    sync.Mutex
	failedAt map[string]time.Time
}

// server is a debuginfod server, and the cache that its files go into.
type server struct{ url, cache string }

// parseServers reads DEBUGINFOD_URLS, in which a word such as ima:enforcing sets the policy of the servers after it.
// kprof checks no IMA signature, and gdb trusts whatever is in the shared cache. So files that need one go into a private cache.
func parseServers(words, shared, private string) (servers []server) {
	cache := shared
	for word := range strings.FieldsSeq(words) {
		switch {
		case word == "ima:ignore":
			cache = shared
		case strings.HasPrefix(word, "ima:"):
			cache = private
		default:
			servers = append(servers, server{word, cache})
		}
	}
	return servers
}

// ClientFromEnvironment reads elfutils' DEBUGINFOD_ variables, and returns nil if they name no server.
// progress gets a line now and then during a download, and "" at its end.
func ClientFromEnvironment(progress func(status string)) *Client {
	userCache, _ := os.UserCacheDir()
	if userCache == "" {
		userCache = "/var/cache"
	}
	shared := cmp.Or(os.Getenv("DEBUGINFOD_CACHE_PATH"), filepath.Join(userCache, "debuginfod_client"))
	servers := parseServers(os.Getenv("DEBUGINFOD_URLS"), shared, filepath.Join(userCache, "kprof", "debuginfod"))
	if len(servers) == 0 {
		return nil
	}
	setting := func(name string, unit, fallback int64) int64 {
		if value, err := strconv.ParseInt(os.Getenv(name), 10, 64); err == nil && value > 0 {
			return value * unit
		}
		return fallback
	}
	return &Client{
		servers:  servers,
		cache:    shared,
		stall:    time.Duration(setting("DEBUGINFOD_TIMEOUT", int64(time.Second), int64(defaultStall))),
		maxTime:  time.Duration(setting("DEBUGINFOD_MAXTIME", int64(time.Second), int64(defaultMaxTime))),
		maxSize:  setting("DEBUGINFOD_MAXSIZE", 1, defaultMaxSize),
		progress: progress,
		failedAt: map[string]time.Time{},
	}
}

var errNotOnServer = errors.New("not on this server")

// Fetch returns the path of the cached debug file for a build ID in hex, or "" if no server has it.
func (c *Client) Fetch(id string) (string, error) { return c.fetch(id, "debuginfo") }

// FetchExecutable is Fetch for the file that holds the code.
func (c *Client) FetchExecutable(id string) (string, error) { return c.fetch(id, "executable") }

func (c *Client) fetch(id, kind string) (string, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	if path, known := c.cached(id, kind); known {
		return path, nil
	}

	var failure error
	var path string
	misses := 0
	for _, server := range c.servers {
		if time.Since(c.failedAt[server.url]) < retryAfter {
			continue
		}
		path = filepath.Join(server.cache, id, kind)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			variable := "XDG_CACHE_HOME"
			if server.cache == c.cache {
				variable = "DEBUGINFOD_CACHE_PATH"
			}
			failure = fmt.Errorf("debuginfod's cache cannot be written: %w; set %s", err, variable)
			continue
		}
		switch err := c.download(server.url, id, path); {
		case err == nil:
			return path, nil
		case errors.Is(err, errNotOnServer):
			misses++
		default:
			c.failedAt[server.url] = time.Now()
			failure = fmt.Errorf("debuginfod at %s failed: %w; check DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT", redacted(server.url), err)
		}
	}
	if misses == len(c.servers) {
		_ = os.WriteFile(path, nil, 0o600)
	}
	return "", failure
}

// cached returns a file that one of the caches holds. After a recent miss, which an empty file records, it returns "" and true.
func (c *Client) cached(id, kind string) (path string, known bool) {
	caches := []string{c.cache}
	for _, server := range c.servers {
		caches = append(caches, server.cache)
	}
	for _, cache := range slices.Compact(caches) {
		path := filepath.Join(cache, id, kind)
		info, err := os.Stat(path)
		if err == nil && info.Size() > 0 {
			return path, true
		}
		known = known || err == nil && time.Since(info.ModTime()) < retryAfter
	}
	return "", known
}

func (c *Client) download(server, id, path string) error {
	ctx, stop := context.WithTimeoutCause(context.Background(), c.maxTime, fmt.Errorf("not done in %v", c.maxTime))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(c.stall, func() { cancel(fmt.Errorf("no answer in %v", c.stall)) })
	defer stalled.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(server, "/")+"/buildid/"+id+"/"+filepath.Base(path), nil)
	if err != nil {
		return errors.New("it is not a URL")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return cmp.Or(context.Cause(ctx), errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return errNotOnServer
	} else if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}

	defer c.progress("")
	received, announced := int64(0), response.ContentLength
	var shown time.Time
	return store(path, id, io.TeeReader(response.Body, writerFunc(func(part []byte) (int, error) {
		stalled.Reset(c.stall)
		received += int64(len(part))
		if max(received, announced) > c.maxSize {
			return 0, fmt.Errorf("the file is over the limit of %d bytes", c.maxSize)
		}
		if time.Since(shown) > 200*time.Millisecond {
			shown = time.Now()
			c.progress(fmt.Sprintf("fetching debug info %.12s: %.1f of %.1f MB", id, float64(received)/1e6, float64(max(received, announced))/1e6))
		}
		return len(part), nil
	})))
}

// store puts a download in the cache only once it is complete and has the build ID that was asked for.
func store(path, id string, body io.Reader) error {
	partial, err := os.CreateTemp(filepath.Dir(path), "partial")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	if _, err := io.Copy(partial, body); err != nil {
		return err
	}
	if debug, err := elffile.Map(partial, path); err != nil || debug.BuildID != id {
		return errors.New("it sent a file that is not the one asked for")
	}
	return os.Rename(partial.Name(), path)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func redacted(server string) string {
	if parsed, err := url.Parse(server); err == nil {
		return parsed.Redacted()
	}
	return "a malformed URL"
}
