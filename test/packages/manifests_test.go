package packages

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kprof/kprof/test/harness"
)

func readManifest(t *testing.T, name string) string {
	contents, err := os.ReadFile(filepath.Join(harness.Root(), "packaging", name))
	harness.Must(t, err)
	return string(contents)
}

func TestUnitAndDaemonSetGrantWhatKprofUses(t *testing.T) {
	for name := range strings.FieldsSeq("BPF PERFMON SYSLOG SYS_NICE SYS_PTRACE DAC_READ_SEARCH CHECKPOINT_RESTORE") {
		harness.ExpectText(t, readManifest(t, "kprof.service"), `(?m)^CapabilityBoundingSet=.*\bCAP_`+name+`\b`)
		harness.ExpectText(t, readManifest(t, "daemonset.yaml"), `(?m)^ +- `+name+`$`)
	}
}

// Debian's podman searches no registry for a short name.
func TestBaseImagesNameTheirRegistry(t *testing.T) {
	for _, from := range regexp.MustCompile(`(?m)^FROM \S+`).FindAllString(readManifest(t, "Containerfile"), -1) {
		harness.ExpectText(t, from, `^FROM (scratch$|\w+\.[\w.]+/)`)
	}
}
