package top

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// prompt is what the last line is asking for, and is also its text.
type prompt string

const (
	noPrompt     prompt = ""
	askName      prompt = "Filter: "
	askGrouping  prompt = "Group by: "
	askCondition prompt = "Where LABEL=VALUE or LABEL!=VALUE: "
)

func (m *model) ask(p prompt) {
	m.prompt, m.typed, m.choice = p, "", 0
	if p == askName {
		m.typed = m.level().filter
	}
}

// edit takes a key while there is a prompt.
func (m *model) edit(key tea.KeyPressMsg) {
	asked, choices := m.prompt, m.choices()
	switch name := key.String(); {
	case name == "esc":
		m.prompt, m.typed = noPrompt, ""
	case asked == askName && (name == "enter" || name == "up" || name == "down"):
		m.prompt = noPrompt
	case name == "up":
		m.choice = max(m.choice-1, 0)
	case name == "down":
		m.choice = max(min(m.choice+1, len(choices)-1), 0)
	case name == "enter" || name == "tab" && asked != askName:
		m.accept(choices, name == "tab")
	case name == "backspace":
		runes := []rune(m.typed)
		m.typed, m.choice = string(runes[:max(len(runes)-1, 0)]), 0
	default:
		m.typed, m.choice = m.typed+text.Printable(key.Text), 0
	}
	if asked == askName {
		m.level().filter = m.typed
	}
}

// accept takes the choice under the cursor. A condition is chosen in two steps, the label and then its value.
// With onlyComplete, the choice is put in the prompt and nothing more.
func (m *model) accept(choices []string, onlyComplete bool) {
	m.choice = min(m.choice, max(len(choices)-1, 0)) // values come and go as the window rolls
	if len(choices) > 0 {
		m.typed, m.choice = choices[m.choice], 0
	}
	if onlyComplete || m.prompt == askCondition && len(choices) > 0 && strings.HasSuffix(m.typed, "=") {
		return
	}
	asked := m.prompt
	m.prompt = noPrompt
	switch by, err := stacks.ParseBy(m.typed); {
	case err != nil:
	case asked == askCondition:
		m.addCondition(m.typed)
	default:
		if err := by.Check(stacks.Recordable()); err != nil {
			m.message = err.Error()
		} else {
			m.open(by)
		}
	}
}

// choices lists what could be meant by the text so far, with an exact match first.
func (m *model) choices() []string {
	var all []string
	stem, part := "", m.typed
	switch label, hasValue := m.typedLabel(); {
	case m.prompt == askGrouping:
		for _, by := range slices.Concat(tabs, []stacks.By{stacks.ByBinary, stacks.ByLine, stacks.ByAddress}, m.labels()) {
			all = append(all, string(by))
		}
	case m.prompt != askCondition || m.all == nil:
	case hasValue:
		at := max(strings.IndexByte(m.typed, '='), strings.LastIndexByte(m.typed, ',')) + 1
		stem, part = m.typed[:at], m.typed[at:]
		for _, value := range stacks.LabelValues(label, m.all) {
			all = append(all, strings.ReplaceAll(value, ",", `\,`))
		}
	default:
		for _, name := range m.all.LabelNames() {
			all = append(all, name+"=")
		}
	}
	var choices []string
	for _, choice := range all {
		if strings.TrimSuffix(choice, "=") == part {
			choices = slices.Insert(choices, 0, stem+choice)
		} else if strings.HasPrefix(choice, part) {
			choices = append(choices, stem+choice)
		}
	}
	return choices
}

// typedLabel returns the label of the condition that is being typed, once its = has been.
func (m *model) typedLabel() (label string, hasValue bool) {
	label, _, hasValue = strings.Cut(m.typed, "=")
	if m.prompt != askCondition || !hasValue {
		return "", false
	}
	return strings.TrimSuffix(label, "!"), true
}

// labels lists those that a table can be grouped by: the usual ones, and then the others that the profiles have.
// It leaves out those that have a tab of their own.
func (m *model) labels() []stacks.By {
	labels := slices.Clone(stacks.ByLabels)
	if m.all == nil {
		return labels
	}
	for _, name := range m.all.LabelNames() {
		if by := stacks.By(name); by.IsLabel() && name != schema.LabelComm && !slices.Contains(labels, by) {
			labels = append(labels, by)
		}
	}
	return labels
}
