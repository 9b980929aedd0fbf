package kallsyms

import (
	"errors"
	"fmt"
	"slices"
)

// Slide returns what to add to the addresses of l to get those of other, which must describe the same build.
func (l *List) Slide(other *List) (uint64, error) {
	from, ok := l.Address("_stext")
	to, otherOK := other.Address("_stext")
	if !ok || !otherOK {
		return 0, errors.New("there is no _stext to line the addresses up by")
	}
	slide := to - from
	agree, misplaced := 0, map[string]bool{}
	for i := range l.Symbols {
		s := &l.Symbols[i]
		if !s.IsFunction() || !l.Text.Contains(s.Addr) {
			continue
		}
		if slices.ContainsFunc(other.At(s.Addr+slide), func(o Symbol) bool { return o.Name == s.Name }) {
			agree++
		} else {
			misplaced[s.Name] = true
		}
	}
	if len(misplaced) > agree/2 || agree == 0 {
		return 0, fmt.Errorf("only %d of its %d functions are in the same place", agree, agree+len(misplaced))
	}
	// One list may leave out symbols that the other has, but none may have moved.
	for i := range other.Symbols {
		s := &other.Symbols[i]
		if misplaced[s.Name] && other.Text.Contains(s.Addr) &&
			!slices.ContainsFunc(l.At(s.Addr-slide), func(o Symbol) bool { return o.Name == s.Name }) {
			return 0, fmt.Errorf("%s is in another place", s.Name)
		}
	}
	return slide, nil
}

// Rebase moves a saved list to where the live kernel lies, and drops all that was loaded after boot.
func (l *List) Rebase(live *List) error {
	slide, err := l.Slide(live)
	if err != nil {
		return err
	}
	l.Move(slide)
	return nil
}

// Move adds slide to the addresses of the kernel image, and drops all that was loaded after boot.
func (l *List) Move(slide uint64) {
	l.Symbols = slices.DeleteFunc(l.Symbols, func(s Symbol) bool { return l.Owner(&s) > BuiltIn || s.Addr < l.Text.Start })
	for i := range l.Symbols {
		l.Symbols[i].Addr += slide
	}
	l.sort()
	l.findText()
}
