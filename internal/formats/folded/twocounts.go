package folded

import "github.com/kprof/kprof/internal/formats/pprof"

// hasTwoCounts reports whether every line has an old count before its own, as difffolded.pl writes them.
// Where only some lines seem to, their last names end in numbers.
func (t *table) hasTwoCounts() bool {
	for _, row := range t.rows {
		if _, _, ok := t.cutOldCount(row); !ok {
			return false
		}
	}
	return true
}

// cutOldCount returns a row's last name without the number at its end, and a row that has that number as its count.
func (t *table) cutOldCount(r row) (name []byte, old row, ok bool) {
	if len(r.words) == 0 {
		return nil, old, false
	}
	name, word := cutLastWord([]byte(t.words[r.words[len(r.words)-1]]))
	count, whole, ok := parseCount(string(word))
	old = row{words: r.words, count: count * float64(r.lines), whole: whole * int64(r.lines)}
	return name, old, ok && len(name) > 0 && old.count <= pprof.MaxTotal
}

// chooseCount takes the old counts off the names, and keeps either those or the new ones.
// It reports whether some old count has a fraction, since both sides must have one unit.
func (t *table) chooseCount(wantsOld bool) (hasFractions bool) {
	for i, row := range t.rows {
		name, old, _ := t.cutOldCount(row)
		row.words[len(row.words)-1] = t.number(name)
		hasFractions = hasFractions || old.hasFraction()
		if wantsOld {
			t.rows[i] = old
		}
	}
	return hasFractions
}
