package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// filterFlags fill in a filter, alike in every view.
type filterFlags struct{ filter stacks.Filter }

func (f *filterFlags) register(flags *pflag.FlagSet) {
	flags.Func("module", "keep the stacks that pass through the module `NAME`; repeat it, or give a list, for any of several", func(list string) error {
		f.filter.Modules = append(f.filter.Modules, strings.FieldsFunc(list, func(r rune) bool { return r == ',' })...)
		return nil
	})
	flags.Func("where", "keep the stacks with `LABEL=VALUE`[,VALUE], or with != those without; * stands for any text; repeatable", f.addWhere)
	flags.Func("process", "keep the processes with this `NAME`, as --where comm=NAME does; repeatable", func(name string) error {
		return f.addWhere(schema.LabelComm + "=" + name)
	})
	flags.Func("focus", "keep the stacks with a function that matches `REGEX`; if repeated, with a match for each", addPattern(&f.filter.Focus))
	flags.Func("ignore", "leave out the stacks with a function that matches `REGEX`; repeatable", addPattern(&f.filter.Ignore))
	flags.BoolVar(&f.filter.Native, "native", false, "show the native frames of Python's interpreter between those of the program")
}

// registerRange adds the flags that need a timeline.
func (f *filterFlags) registerRange(flags *pflag.FlagSet) {
	registerOffsets(flags, "", "a recording made with --timeline", &f.filter)
}

// refuseRange adds --from and --to to top, only to say why they do not apply there.
func refuseRange(flags *pflag.FlagSet) {
	for _, name := range []string{"from", "to"} {
		flags.Func(name, "", func(string) error {
			return errors.New("top is live and has no timeline; set its span with --window, or use record --timeline and report")
		})
		flags.Lookup(name).Hidden = true
	}
}

// registerOffsets adds --from and --to, with a prefix. If one is repeated, the narrower range holds.
func registerOffsets(flags *pflag.FlagSet, prefix, subject string, filter *stacks.Filter) {
	flags.Func(prefix+"from", "keep "+subject+" from this `OFFSET` since its start, such as 1.8s", func(s string) error {
		from, err := parseOffset(s)
		filter.From = max(filter.From, from)
		return err
	})
	flags.Func(prefix+"to", "keep it up to this `OFFSET`", func(s string) error {
		to, err := parseOffset(s)
		if err == nil && to == 0 {
			return errors.New("nothing comes before the start; give a later time")
		}
		if filter.To == 0 || to < filter.To {
			filter.To = to
		}
		return err
	})
}

// parseOffset takes a bare number for seconds.
func parseOffset(s string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(s, 64); err == nil {
		s += "s"
	}
	offset, err := time.ParseDuration(strings.ReplaceAll(s, " ", ""))
	if err != nil || offset < 0 {
		return 0, errors.New("this is not a time since the recording's start; give one like 1.8s or 250ms, or use --since and --until for a time of day")
	}
	return offset, nil
}

func (f *filterFlags) addWhere(s string) error {
	condition, err := stacks.ParseCondition(s)
	if err == nil {
		f.filter.AddWhere(condition)
	}
	return err
}

func addPattern(patterns *[]*regexp.Regexp) func(string) error {
	return func(s string) error {
		pattern, err := regexp.Compile(s)
		if err != nil {
			return fmt.Errorf(`%s; put \ before a character that is meant as itself`, text.Printable(err.Error()))
		}
		*patterns = append(*patterns, pattern)
		return nil
	}
}

// check fails, or warns, if the filter names what none of the unfiltered sets has.
func (f *filterFlags) check(con *console, sets ...*stacks.Set) error {
	warnings, err := f.filter.Check(sets...)
	for _, warning := range warnings {
		con.warnf("%s", warning)
	}
	return err
}
