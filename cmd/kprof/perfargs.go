package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// perfAdvice is the one line that answers a command or flag of perf's that kprof lacks. It ends kprof with status 2.
type perfAdvice struct{ error }

// translator rewrites the arguments of one command. It asks perf's tables only about flags that the command lacks,
// so that no flag of kprof's own changes its meaning.
type translator struct {
	con     *console
	command string
	own     *pflag.FlagSet
	// rest is not yet read. The inputs go after all other arguments.
	rest, done, inputs []string
}

// translatePerf returns the arguments with perf's spellings replaced by kprof's. What neither tool knows is left for cobra to refuse.
func translatePerf(con *console, root *cobra.Command, args []string) ([]string, error) {
	cmd, rest, err := root.Find(args)
	if err != nil {
		return args, nil //nolint:nilerr // cobra reports it
	}
	t := translator{con: con, command: cmd.Name(), own: cmd.Flags(), rest: rest, done: []string{cmd.Name()}}
	if cmd == root {
		t.command, t.done = "record", nil
		if len(args) > 0 && args[0] == "--version" {
			return []string{"version"}, nil
		}
		if len(args) > 0 && adviseOnPerfCommand(args[0]) != "" {
			return nil, perfAdvice{fmt.Errorf("there is no command %q; %s", args[0], adviseOnPerfCommand(args[0]))}
		}
	}
	// The first plain word of a recording begins the command to run, whose flags are its own.
	for len(t.rest) > 0 && t.rest[0] != "--" && (t.command != "record" || isFlag(t.rest[0])) {
		switch arg := t.take(); {
		case !isFlag(arg):
			t.done = append(t.done, arg)
		case strings.HasPrefix(arg, "--"):
			err = t.long(arg)
		default:
			err = t.short(arg)
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.Concat(t.done, t.rest, t.inputs), nil
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

func (t *translator) take() string {
	arg := t.rest[0]
	t.rest = t.rest[1:]
	return arg
}

func (t *translator) long(arg string) error {
	name, value, attached := strings.Cut(arg, "=")
	own := t.own.Lookup(name[2:])
	if perf, ok := findPerfFlag(t.command, name); ok && own == nil {
		return t.apply(perf, name, value, attached)
	}
	t.keep(arg, own, attached)
	return nil
}

// short reads the first of a cluster of flags, such as -agF99, and puts the others back.
func (t *translator) short(arg string) error {
	name, tail := arg[:2], arg[2:]
	own := t.own.ShorthandLookup(name[1:])
	perf, isPerfs := findPerfFlag(t.command, name)
	// kprof's -n takes a number, and perf's takes nothing.
	if isPerfs && name == "-n" && !t.hasCount(tail) {
		own = nil
	}
	isSwitch := own != nil && own.NoOptDefVal != "" || own == nil && isPerfs && perf.value == noValue
	if isSwitch && tail != "" && tail[0] != '=' && tail[0] != '-' {
		t.rest = slices.Concat([]string{"-" + tail}, t.rest)
		tail = ""
	}
	if own == nil && isPerfs {
		return t.apply(perf, name, strings.TrimPrefix(tail, "="), tail != "")
	}
	t.keep(name+tail, own, tail != "")
	return nil
}

// hasCount reports whether -n is followed by what may be its value, and not by another flag or by nothing.
func (t *translator) hasCount(tail string) bool {
	switch {
	case tail != "":
		return !unicode.IsLetter(rune(tail[0]))
	case len(t.rest) == 0:
		return false
	}
	return !isFlag(t.rest[0]) || unicode.IsDigit(rune(t.rest[0][1]))
}

// keep copies a flag, with its value if that is the next argument. own is nil for an unknown flag.
func (t *translator) keep(arg string, own *pflag.Flag, attached bool) {
	switch {
	case own == nil || attached || len(t.rest) == 0:
		t.done = append(t.done, arg)
	case own.NoOptDefVal == "":
		t.done = append(t.done, arg, t.take())
	case own.Name == "call-graph" && isCallGraphMode(t.rest[0]):
		t.done = append(t.done, arg+"="+t.take())
	default:
		t.done = append(t.done, arg)
	}
}

func (t *translator) apply(perf perfFlag, name, value string, attached bool) error {
	missing := perf.value == needsValue && !attached
	if missing && len(t.rest) > 0 {
		value, missing = t.take(), false
	}
	err := perf.translate(t, value)
	switch {
	case missing:
		return usageErrorf("flag needs an argument: %s", name)
	case err != nil:
		return perfAdvice{fmt.Errorf("%s: %w", name, err)}
	}
	return nil
}

func isCallGraphMode(word string) bool {
	return regexp.MustCompile(`^(fp|dwarf|lbr)(,\w+)*$`).MatchString(word)
}

// registerCallGraph adds -g, which may have a mode as in perf. No mode changes the recording.
func registerCallGraph(flags *pflag.FlagSet, mode *string) {
	flags.BoolFuncP("call-graph", "g", "accepted for perf's sake, with or without fp, dwarf or lbr: stacks are always recorded", func(value string) error {
		if _, notBool := strconv.ParseBool(value); notBool != nil && !isCallGraphMode(value) {
			return errors.New("stacks are always recorded; give fp, dwarf or lbr, or leave the flag out")
		}
		*mode = value
		return nil
	})
}
