//go:build guest

package guest

import (
	"strings"
	"testing"
)

// crowdScript loads as many modules as a real machine has. The scripts after it judge the names.
const crowdScript = "crowd"

var crowdChecks = []check{
	{"many modules are loaded", func(t *testing.T, r results) {
		if count := strings.Count(r["modules"], "\n"); count < 120 {
			t.Errorf("only %d are:\n%s", count, r["modules"])
		}
	}},
}
