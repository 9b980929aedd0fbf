package main

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestPerfsSpellingsAreTranslated(t *testing.T) {
	for typed, want := range map[string]string{
		"record --call-graph dwarf,16384 -F max ls -z": "record --call-graph=dwarf,16384 -F max ls -z",
		"--call-graph fp -- ls":                        "--call-graph=fp -- ls",
		"record -agszF99 -m 8M -z3 -k mono sleep 10":   "record -a -g -F99 sleep 10",
		"record -G a,a -T --uid=7 --freq 9":            "record --cgroup=a --timeline --user=7 --frequency=9",
		"top -g dwarf -s sym -K -E 5 --stdio":          "top -g=dwarf --by=function --where=context=user --limit=5 --plain",
		"report -i f --stdio --sort sym --no-children": "report --by=function f",
		"report -n --sort=overhead,dso,sym -g none":    "report --value=samples --by=function",
		"report --comms a,b -C 0,2-3 --input=-f":       "report --where=comm=a,b --where=cpu=0,2,3 ./-f",
		"top -ns comm":                                 "top --value=samples --by=process",
		"annotate -i f -s main --stdio":                "annotate main f",
	} {
		got, err := translatePerf(new(console), newRootCommand(new(console)), strings.Fields(typed))
		if strings.Join(got, " ") != want || err != nil {
			t.Errorf("%s became %q, %v", typed, got, err)
		}
	}
}

func TestKprofsOwnArgumentsAreLeftAlone(t *testing.T) {
	for _, typed := range []string{
		"record --call-graph make", "record --call-graph -- dwarf", "record -g=false -o -z", "-- stat -z", "record perf record -b --call-graph dwarf",
		"report -n 5 -- -i", "report -n -1", "report --focus --sort f", "top -i 1s -d 5 -n 0", "help record", "report --unknown", "sym -",
	} {
		got, err := translatePerf(new(console), newRootCommand(new(console)), strings.Fields(typed))
		if strings.Join(got, " ") != typed || err != nil {
			t.Errorf("%s became %q, %v", typed, got, err)
		}
	}
}

func TestWhatWouldChangeTheResultGetsAdvice(t *testing.T) {
	for typed, want := range map[string]string{
		"script -i f": "kprof flame", "stat -e cycles ls": "perf stat", "lock contention": "-e locks", "record -ab": "branch records",
		"record --all-user": "cpu-clock:u", "record -e a:b --filter x": "fields", "record -G a,b": "one cgroup", "top -z": "--window",
		"report --sort comm,dso": "--by process or --by binary", "report -s parent": `no key "parent"`, "report --dsos x": "--module",
		"report -g graph,0.5": "--function", "diff -c ratio a b": "leave the flag out",
	} {
		_, err := translatePerf(new(console), newRootCommand(new(console)), strings.Fields(typed))
		if !errors.As(err, new(perfAdvice)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", typed, err)
		}
	}
}

func FuzzPerfArguments(f *testing.F) {
	for _, seed := range []string{"record -agz3F99 --call-graph dwarf ls", "report -ns sym -i f -g none", "top -G=a -n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		con := new(console)
		args := strings.Split(typed, " ")
		got, err := translatePerf(con, newRootCommand(con), append([]string{"record", "true"}, args...))
		if err != nil || !slices.Equal(got[2:], args) {
			t.Errorf("the arguments of a command became %q, %v", got, err)
		}
		if _, err := translatePerf(con, newRootCommand(con), args); err != nil && err.Error() == "" {
			t.Error("an error with no words")
		}
	})
}
