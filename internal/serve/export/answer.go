package export

import (
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// answer is what a receiver said to a request.
type answer struct {
	*http.Response
	from *client
	body []byte
	// cutShort says why the body could not be read to its end.
	cutShort error
	hidden   []string
}

func (a *answer) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(a.Header.Get("Content-Type"))
	return mediaType
}

func (a *answer) isSuccess() bool { return a.StatusCode/100 == 2 }

// failure describes an HTTP status other than success, with the receiver's words.
func (a *answer) failure(words string, mayRetry bool) error {
	err := fmt.Errorf("%s answered %d %q", a.from.URL, a.StatusCode, quote(words, a.hidden))
	switch status := a.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = fmt.Errorf("%w (%s)", err, checkCredentials)
	case status == http.StatusNotFound || status/100 == 3:
		err = fmt.Errorf("%w (check the URL)", err)
	case status == http.StatusUnsupportedMediaType || status == http.StatusHTTPVersionNotSupported:
		err = misunderstanding{fmt.Errorf("%w (%s)", err, a.from.advice)}
	}
	if !mayRetry {
		return refusal{err}
	}
	after := a.Header.Get("Retry-After")
	if seconds, bad := strconv.ParseUint(after, 10, 32); bad == nil {
		return postponement{err, time.Duration(seconds) * time.Second}
	}
	if date, bad := http.ParseTime(after); bad == nil {
		return postponement{err, max(time.Until(date), 0)}
	}
	return err
}

const checkCredentials = "check the credentials and --tenant"

// foreign describes a status of success from something that does not speak the protocol, such as a server's web page.
func (a *answer) foreign(protocol string) error {
	content := "no content type"
	if a.mediaType() != "" {
		content = strconv.Quote(quote(a.mediaType(), a.hidden))
	}
	err := fmt.Errorf("%s answered %d with %s, which is not %s (%s)", a.from.URL, a.StatusCode, content, protocol, a.from.advice)
	return refusal{misunderstanding{err}}
}

// quote shortens a receiver's answer for the log, and removes the credentials, since some receivers echo the headers.
func quote(words string, hidden []string) string {
	const longest = 300
	for _, value := range hidden {
		words = strings.ReplaceAll(words, value, "[hidden]")
	}
	return strings.TrimSpace(words[:min(len(words), longest)])
}
