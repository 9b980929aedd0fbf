package text

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestScanLines(t *testing.T) {
	want := []string{"first", "", strings.Repeat("long", 200), "last"}
	for _, end := range []string{"\n", "\r\n", "\r", "\r\r\n"} {
		joined := strings.Join(want, end)
		if got, err := ReadLines(strings.NewReader("\ufeff" + joined + end)); !slices.Equal(got, want) || err != nil {
			t.Errorf("lines that end in %q read all at once as %q, %v", end, got, err)
		}
		for _, input := range []io.Reader{strings.NewReader(joined), iotest.OneByteReader(strings.NewReader(joined + end))} {
			scanner := bufio.NewScanner(input)
			scanner.Split(ScanLines)
			var got []string
			for scanner.Scan() {
				got = append(got, scanner.Text())
			}
			if !slices.Equal(got, want) {
				t.Errorf("lines that end in %q read as %q", end, got)
			}
		}
	}
}
