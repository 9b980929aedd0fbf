package text

import "testing"

func TestEscaping(t *testing.T) {
	for _, c := range []struct{ in, printable, valid string }{
		{"naïve</script>", "naïve</script>", "naïve</script>"},
		{"a\x1b[2J\nb", `a\x1b[2J\x0ab`, "a\x1b[2J\nb"},
		{"cut\xe2\x82", `cut\xe2\x82`, `cut\xe2\x82`},
		{"\u202egpj\u009b", `\u202egpj\u009b`, "\u202egpj\u009b"},
	} {
		if got := Printable(c.in); got != c.printable {
			t.Errorf("Printable(%q) = %q, want %q", c.in, got, c.printable)
		}
		if got := ValidUTF8(c.in); got != c.valid {
			t.Errorf("ValidUTF8(%q) = %q, want %q", c.in, got, c.valid)
		}
	}
}
