package pprof

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"sync"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
)

// A legacy profile is parsed all at once, into up to 40 times its size. Gzip must not hide a much larger one in a small file.
const (
	maxLegacyBytes                       = 64 << 20
	smallLegacyBytes, legacyBytesPerByte = 8 << 20, 32
)

// legacyHeader matches the first line, after any comments, of heap, count, thread and contention profiles.
var legacyHeader = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\A(\s*#[^\r\n]*[\r\n])*\s*(heap profile: *\d|\S+ profile: total \d|--- (threadz |Thread |heapz |contentionz |mutex:|contention:))`)
})

// IsLegacy reports whether some first bytes are those of a format from before protocol buffers,
// as gperftools, Java agents and Go's debug=1 pages still write.
func IsLegacy(head []byte) bool {
	decoded, _ := io.ReadAll(text.Decode(bytes.NewReader(head)))
	return isLegacyCPU(head) || legacyHeader().Match(decoded)
}

// isLegacyCPU looks for the words 0 and 3, of either size and byte order.
func isLegacyCPU(head []byte) bool {
	for _, size := range []int{4, 8} {
		if len(head) >= 2*size && len(bytes.Trim(head[:size], "\x00")) == 0 && string(bytes.Trim(head[size:2*size], "\x00")) == "\x03" {
			return true
		}
	}
	return false
}

// DecodeLegacy reads a profile of which IsLegacy is true, gzipped or not.
func DecodeLegacy(r io.Reader, side Side) (Stream, error) {
	var packed bytes.Buffer
	in, err := unpack(io.TeeReader(r, &packed))
	if err != nil {
		return Stream{}, err
	}
	data, err := io.ReadAll(io.LimitReader(in, maxLegacyBytes+1))
	switch {
	case err != nil:
		return Stream{}, explainUnpack(err)
	case len(data) > maxLegacyBytes:
		return Stream{}, fmt.Errorf("it is over %d MiB, the limit for pprof's older formats; rewrite it with go tool pprof -proto", maxLegacyBytes>>20)
	case len(data) > max(smallLegacyBytes, legacyBytesPerByte*packed.Len()):
		return Stream{}, fmt.Errorf("it unpacks to over %d times its size; if it is a real profile, unpack it with gunzip first", legacyBytesPerByte)
	case !isLegacyCPU(data):
		data = plainLines(data)
	}
	p, err := profile.ParseData(data)
	if err != nil {
		return Stream{}, damaged(err.Error())
	}
	return DecodeSide(bytes.NewReader(Encode(p)), side)
}

// plainLines rewrites text as the library expects it: in UTF-8, with a line feed after each line.
func plainLines(data []byte) (plain []byte) {
	data, _ = io.ReadAll(text.Decode(bytes.NewReader(data)))
	lines := bufio.NewScanner(bytes.NewReader(data))
	lines.Buffer(nil, 2*maxLegacyBytes)
	lines.Split(text.ScanLines)
	for lines.Scan() {
		plain = append(append(plain, bytes.TrimRight(lines.Bytes(), " \t")...), '\n')
	}
	return bytes.TrimLeft(plain, "\n")
}
