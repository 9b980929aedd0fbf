package process

import (
	"strings"
	"testing"
)

func TestJavaFlagForFramePointers(t *testing.T) {
	for line, want := range map[string]bool{
		"java Main ": false, "java -XX:+PreserveFramePointer Main ": true, "java -XX:+PreserveFramePointer -XX:-PreserveFramePointer Main ": false,
	} {
		if got := asksForFramePointers(strings.ReplaceAll(line, " ", "\x00")); got != want {
			t.Errorf("%q gives %v", line, got)
		}
	}
}
