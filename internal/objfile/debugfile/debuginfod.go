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
	urls           []string
	cache          string
	stall, maxTime time.Duration
	maxSize        int64
	progress       func(status string)

	mutex    sync.Mutex
	failedAt map[string]time.Time
}

// ClientFromEnvironment reads elfutils' DEBUGINFOD_ variables, and returns nil if they name no server.
// progress gets a line now and then during a download, and "" at its end.
func ClientFromEnvironment(progress func(status string)) *Client {
	urls := strings.Fields(os.Getenv("DEBUGINFOD_URLS"))
	userCache, _ := os.UserCacheDir()
	if userCache == "" {
		userCache = "/var/cache"
	}
	if len(urls) == 0 {
		return nil
	}
	setting := func(name string, unit, fallback int64) int64 {
		if value, err := strconv.ParseInt(os.Getenv(name), 10, 64); err == nil && value > 0 {
			return value * unit
		}
		return fallback
	}
	return &Client{
		urls:     urls,
		cache:    cmp.Or(os.Getenv("DEBUGINFOD_CACHE_PATH"), filepath.Join(userCache, "debuginfod_client")),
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

	// An empty file in the cache records a miss.
	path := filepath.Join(c.cache, id, kind)
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return path, nil
	} else if err == nil && time.Since(info.ModTime()) < retryAfter {
		return "", nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", fmt.Errorf("debuginfod's cache cannot be written: %w; set DEBUGINFOD_CACHE_PATH", err)
	}

	var failure error
	misses := 0
	for _, server := range c.urls {
		if time.Since(c.failedAt[server]) < retryAfter {
			continue
		}
		switch err := c.download(server, id, path); {
		case err == nil:
			return path, nil
		case errors.Is(err, errNotOnServer):
			misses++
		default:
			c.failedAt[server] = time.Now()
			failure = fmt.Errorf("debuginfod at %s failed: %w; check DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT", redacted(server), err)
		}
	}
	if misses == len(c.urls) {
		_ = os.WriteFile(path, nil, 0o600)
	}
	return "", failure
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
