package annotate

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// expect checks that each pattern matches a line of a listing, or with a leading ! that it matches none.
func expect(t *testing.T, listing string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		bare, absent := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile("(?m)"+bare).MatchString(listing) == absent {
			t.Errorf("%s does not hold of:\n%s", pattern, listing)
		}
	}
}

func TestSharesLinesAndTargets(t *testing.T) {
	for _, arch := range []struct{ tools, multiply, call string }{{x86, "imul", "call"}, {arm64, "mul", "bl"}} {
		t.Run(arch.tools, func(t *testing.T) {
			b, r := compile(t, arch.tools, t.TempDir()+"/sample.so"), newRecording()
			multiply, _ := b.at(t, "hot", arch.multiply)
			multiply.inlined = "scramble"
			_, afterCall := b.at(t, "hot", arch.call)
			inCallee, _ := b.at(t, "callee", "ret")
			r.add(3, multiply)
			r.add(1, afterCall)
			r.add(6, inCallee, afterCall)
			expect(t, r.text(t, query{name: "hot"}),
				`^hot \[sample.so\]\nself 4.00 ms \(40.0%, 4 samples\) · total 10.0 ms \(100.0%, 10 samples\)`,
				`^; sample.c:6 \(scramble, from sample.c:17\) return n \* counter \+ STEP;$`, `^75.0% \+0x\w+ `+arch.multiply,
				// One address is both a leaf and a return address. Only the second belongs to the call.
				`^60.0% \+0x\w+ `+arch.call+` callee\n(;.*\n)?25.0% \+0x`, arch.call+` elsewhere@plt$`, `# counter(@got)?$`, `je hot.cold$|b.eq \+0x\w+ ↓\n(.*\n)*\+0x\w+ > bl complain$`)
			expect(t, r.text(t, query{name: "scramble"}), `^scramble, inlined in hot \[sample.so\]`, `^100.0% \+0x\w+ `+arch.multiply, `!callee`)

			listing, err := r.annotate(t, query{name: "hot+0x10/0x40"})
			must(t, err)
			var out bytes.Buffer
			var parsed jsonListing
			must(t, listing.WriteJSON(&out))
			must(t, json.Unmarshal(out.Bytes(), &parsed))
			var self, calls, size int64
			for _, row := range parsed.Functions[0].Parts[0].Instructions {
				if *row.Offset != size {
					t.Errorf("after %d bytes comes %+v", size, row)
				}
				self, calls, size = self+row.Self, calls+row.Calls, size+int64(len(row.Bytes)/2)
			}
			if self != 4e6 || calls != 6e6 || size != int64(multiply.extent.Size) {
				t.Errorf("self %d, calls %d and %d bytes in %s", self, calls, size, &out)
			}
		})
	}
}

func TestColdPartsAndNamesakes(t *testing.T) {
	first, second, r := compile(t, x86, t.TempDir()+"/first.so"), compile(t, x86, t.TempDir()+"/second.so", "-DSTEP=6"), newRecording()
	inHot, _ := first.at(t, "hot", "imul")
	inCold, _ := first.at(t, "hot.cold", "movq")
	inOther, _ := second.at(t, "hot", "imul")
	r.add(1, inHot)
	r.add(3, inCold)
	r.add(5, inOther)
	expect(t, r.text(t, query{name: "hot"}), `(?s)hot \[second.so\].*\$0x6,.*hot \[first.so\].*\n25.0%.*\$0x5,.*je hot.cold\n.*\nhot.cold at .*\n75.0% .*jmp hot\+0x`)
	expect(t, r.text(t, query{name: "hot", home: "first.so"}), `first.so`, `!second.so`)
	expect(t, r.text(t, query{name: "hot.cold"}), `^100.0% \+0x\w+ movq`, `!imul`)
	expect(t, r.text(t, query{name: "hot", home: "third.so"}), `^error: .*give --in one of first.so, second.so$`)
	expect(t, r.text(t, query{name: "hto"}), `^error: no sample is in hto; near matches: hot$`)
	expect(t, r.text(t, query{name: "hot", value: stacks.OffCPU}), `^error: hot has no off-CPU time`)
}

func TestWhichAddressesFollowACall(t *testing.T) {
	const call, exact = `^100.0% \+0x20 \(the call before this offset\)$`, `^100.0% \+0x20$`
	f, user := kernelFrame("f", 0x20), frame{mapping: &userMapping, address: 0x1020, extent: schema.Function{Start: 0x1000, Size: 0x100, SystemName: "f"}}
	handler := user
	handler.extent.SystemName = "__restore_rt"
	for name, test := range map[string]struct {
		frames []frame
		want   string
	}{
		"leaf":             {[]frame{f}, exact},
		"caller":           {[]frame{kernelFrame("gg", 0), f}, call},
		"recursion":        {[]frame{kernelFrame("gg", 0), f, f, f}, call},
		"interrupted":      {[]frame{kernelFrame("asm_common_interrupt", 9), f}, exact},
		"cause":            {[]frame{kernelFrame("gg", 0), marker(schema.Writeback), f}, call},
		"system call":      {[]frame{kernelFrame("do_syscall_64", 9), kernelFrame("entry_SYSCALL_64_after_hwframe", 9), user}, call},
		"arm64 call":       {[]frame{kernelFrame("el0_svc", 9), kernelFrame("el0t_64_sync_handler", 9), kernelFrame("el0t_64_sync", 9), user}, call},
		"fault":            {[]frame{kernelFrame("asm_exc_page_fault", 9), user}, exact},
		"signal":           {[]frame{handler, user}, exact},
		"waker":            {[]frame{f, marker(schema.WokenBy), kernelFrame("gg", 1)}, `^error: f has no CPU time`},
		"holder":           {[]frame{f, marker(schema.HeldBy), kernelFrame("gg", 1)}, `^error: f has no CPU time`},
		"before its start": {[]frame{{mapping: f.mapping, address: f.extent.Start - 9, extent: f.extent}}, `^100.0% -0x9$`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecording()
			r.add(1, test.frames...)
			expect(t, r.text(t, query{name: "f"}), test.want)
		})
	}
}

func TestADeepRecursionTakesLittleMemory(t *testing.T) {
	r, search := newRecording(), NewSearch("f")
	sample := r.add(1, slices.Repeat([]frame{kernelFrame("f", 0x20)}, 900)...)
	r.Comments = r.notes.Comments()
	tag := search.Tagger(r.Profile)(sample, sample.Location)
	if visits := search.visits[tag]; len(visits) > 3 {
		t.Errorf("%d visits are kept", len(visits))
	}
	expect(t, r.text(t, query{name: "f"}), `^100.0% \+0x20 \(the call before this offset\)\n100.0% \+0x20$`)
}

func TestAWaitIsTheSelfOfTheSchedulersCaller(t *testing.T) {
	r := newRecording()
	wait := r.add(0, kernelFrame("__schedule", 0x30), kernelFrame("schedule", 0x10), kernelFrame("f", 0x20))
	wait.Value[2], wait.Label[schema.LabelState] = 5e6, []string{schema.StateSleeping}
	expect(t, r.text(t, query{name: "f", value: stacks.OffCPU}), `^self 5.00 ms`, `^100.0% \+0x20 \(the call`)
	expect(t, r.text(t, query{name: "__schedule", value: stacks.OffCPU}), `^self 0 `, `^100.0% \+0x30 \(the call`)
}

func TestOtherPeoplesTextStaysText(t *testing.T) {
	r, mapping := newRecording(), userMapping
	mapping.File, mapping.BuildID = "/no/\x1b[2Jwhere", "../\x1b"
	r.add(1, frame{mapping: &mapping, address: 0x1000, inlined: "f", extent: schema.Function{SystemName: "\x1b[31m"}})
	expect(t, r.text(t, query{name: "f"}), `^No code: `, `^100.0% 0x1000$`, "!\x1b")
}
