package schema

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestNotesSurviveComments(t *testing.T) {
	notes := Notes{
		Metadata:  []Property{{KeyHost, "a: b"}, {KeyLostSamples, "0"}},
		Modules:   []Module{{"ext4", KindBuiltin, "Fourth Extended Filesystem"}, {"jbd2", KindBuiltin, ""}},
		Functions: []Function{{0xffffffff81000000, 0xb0, "a name with spaces"}},
		Binaries:  []Binary{{"/opt/my app", "ab12", "600d", 0x401000, 0x4a0000}, {"/bin/bare", "", "cafe", 0, 0}},
	}
	comments := append(notes.Comments(), "free text", "#function nonsense", "#binary nonsense", "#")
	if diff := cmp.Diff(notes, ParseComments(comments)); diff != "" {
		t.Error(diff)
	}
}

func TestMappingNames(t *testing.T) {
	shared := []string{"liquidio", "liquidio_vf"}
	if got := ModuleMapping(shared); got != "[liquidio] [liquidio_vf]" || !cmp.Equal(MappingModules(got), shared) {
		t.Errorf("shared code is mapped as %q", got)
	}
	if got := MappingModules(CoreMapping + "_text"); got != nil {
		t.Errorf("the core has modules %q", got)
	}
}
