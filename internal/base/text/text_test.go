package text

import "testing"

func TestEscaping(t *testing.T) {
	for _, c := range []struct{ in, printable string }{
		{"naïve</script>", "naïve</script>"},
		{"a\x1b[2J\nb", `a\x1b[2J\x0ab`},
		{"cut\xe2\x82", `cut\xe2\x82`},
		{"\u202egpj\u009b", `\u202egpj\u009b`},
	} {
		if got := Printable(c.in); got != c.printable {
			t.Errorf("Printable(%q) = %q, want %q", c.in, got, c.printable)
		}
	}
}

func TestWidthAndClipping(t *testing.T) {
	const family = "👨\u200d👩\u200d👧"
	for _, c := range []struct {
		in                    string
		width                 int
		clipped, clippedStart string // to four columns
	}{
		{"abcd", 4, "abcd", "abcd"},
		{"abcde", 5, "abc…", "…cde"},
		{"日本語", 6, "日…", "…語"},
		{family + "ab" + family, 6, family + "a…", "…b" + family},
	} {
		if width, clipped, start := Width(c.in), Clip(c.in, 4), ClipStart(c.in, 4); width != c.width || clipped != c.clipped || start != c.clippedStart {
			t.Errorf("%q: got %d, %q and %q, want %d, %q and %q", c.in, width, clipped, start, c.width, c.clipped, c.clippedStart)
		}
	}
}
