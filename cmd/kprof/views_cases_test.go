package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// One process works for 4 s and waits for 6 s of every 10 s. Only one of its two profiles has the waits.
func TestViewsOfAFolderWithWaitsInPart(t *testing.T) {
	dir, work := t.TempDir(), stackstest.Stack("main work", 400)
	both, cpuOnly := filepath.Join(dir, "both.pb.gz"), filepath.Join(dir, "cpu.pb.gz")
	if err := outfile.Write(both, stackstest.Profile(work, stackstest.Wait("main rest", 6*time.Second)).Write); err != nil {
		t.Fatal(err)
	}
	if err := outfile.Write(cpuOnly, stackstest.Recording{Start: stackstest.Start.Add(time.Hour)}.Profile(work).Write); err != nil {
		t.Fatal(err)
	}

	type change struct{ Old, New, Noise float64 }
	type diff struct {
		Total change
		Rows  []struct{ Self change }
	}
	for value, want := range map[string]struct{ rate, total float64 }{"cpu": {0.4e9, 8e9}, "off-cpu": {0.6e9, 6e9}, "wall": {1e9, 10e9}} {
		flag := "--value=" + value
		got := viewJSON[diff](t, "diff", dir, both, flag, "--by=process")
		if got.Total.Old != want.rate || got.Total.New != want.rate || got.Rows[0].Self != got.Total {
			t.Errorf("diff %s: %+v, want %v on both sides", flag, got, want.rate)
		}
		if alone := viewJSON[diff](t, "diff", both, both, flag); value != "cpu" && got.Total.Noise != alone.Total.Noise {
			t.Errorf("diff %s: the noise is %v, want %v", flag, got.Total.Noise, alone.Total.Noise)
		}

		report := viewJSON[struct {
			Total   float64
			Profile struct {
				Duration       time.Duration `json:"duration_ns"`
				OffCPUDuration time.Duration `json:"off_cpu_duration_ns"`
				OffCPUFiles    int           `json:"off_cpu_files"`
			}
		}](t, "report", dir, flag)
		if p := report.Profile; report.Total != want.total || p.Duration != 20*time.Second || p.OffCPUDuration != 10*time.Second || p.OffCPUFiles != 1 {
			t.Errorf("report %s: %+v, want a total of %v", flag, report, want.total)
		}
	}

	const partly = "off-CPU and wall time cover only 10.0 s (1 of 2 profiles)"
	for command, wants := range map[string][]string{
		"report":                  {partly, "10.0 s of wall time (4.00 s on CPU, 6.00 s waiting)"},
		"diff " + both:            {partly, "(no change)"},
		"flame -o -":              {partly},
		"flame --format svg -o -": {partly, "<title>all: 10.0 s of "},
		"flame --format folded":   {"work 4000000\n"},
	} {
		out := runView(t, append(strings.Fields(command), dir, "--value=wall")...)
		for _, want := range wants {
			if !strings.Contains(out, want) {
				t.Errorf("%s lacks %q", command, want)
			}
		}
	}
	if out := runView(t, "report", both, both); strings.Contains(out, "cover only") {
		t.Errorf("every profile has waits, but:\n%s", out)
	}
}

func TestViewsNameGuests(t *testing.T) {
	path := filepath.Join(t.TempDir(), "host.pb.gz")
	p := stackstest.Profile(stackstest.Stack("main guest`[guest]", 80), stackstest.Stack("main nf_tables`nft_do_chain", 20))
	if err := outfile.Write(path, p.Write); err != nil {
		t.Fatal(err)
	}
	if out := runView(t, "report", path); !regexp.MustCompile(`80.0% .* guest +virtual machine`).MatchString(out) {
		t.Errorf("got:\n%s", out)
	}
	// The legend's swatch comes just before its text.
	svg := runView(t, "flame", path, "--format", "svg", "-o", "-")
	if !regexp.MustCompile(`fill="#f2e640"[^>]*>\s*<text[^>]*>guest \(virtual machine\) 80.0% self`).MatchString(svg) {
		t.Errorf("got:\n%s", svg)
	}
}
