package modules

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// knownFunction is a function whose true modules are known.
type knownFunction struct {
	name    string
	modules string // sorted and joined by "+"; empty for the core
	size    uint64
	moved   bool
}

// knownKernel is a kernel to score inference on.
type knownKernel struct {
	text    []knownFunction
	init    []knownFunction // follows the text, and is neither moved nor scored
	builtin []string
}

// reordering imitates a profile-guided build, which gathers the hot functions in one place.
type reordering struct {
	percent int     // of the functions are moved
	place   float64 // 0 is the front of the text, and 1 is its end
	pick    picker
	padded  bool // each function has a __pfx_ symbol before it
	seed    uint64
}

// A picker chooses the positions, below n, of the next functions to move together. total is how many are moved in all.
type picker func(random *rand.Rand, n, total int) []int

var pickers = []struct {
	name string
	pick picker
}{{"random", pickOne}, {"clusters", pickCallChain}, {"blocks", pickBlock}, {"narrow", pickFromLastFifth}, {"sorted", pickInLinkOrder}}

func pickOne(random *rand.Rand, n, _ int) []int { return []int{random.IntN(n)} }

// pickCallChain imitates a call-graph cluster. Most calls stay in a file, some in a subsystem, and a few go anywhere.
func pickCallChain(random *rand.Rand, n, _ int) (chain []int) {
	at := random.IntN(n)
	for range 2 + random.IntN(30) {
		chain = append(chain, at)
		reach := [...]int{20, 20, 20, 20, 20, 20, 20, 400, 400, n}[random.IntN(10)]
		at = (at + n + random.IntN(2*reach+1) - reach) % n
	}
	return chain
}

// pickBlock takes neighbours, which look the most like link order.
func pickBlock(random *rand.Rand, n, _ int) (block []int) {
	start := random.IntN(n)
	for i := range min(2+random.IntN(30), n-start) {
		block = append(block, start+i)
	}
	return block
}

// pickFromLastFifth imitates a profile of one workload. The end of a kernel's text is mostly networking.
func pickFromLastFifth(random *rand.Rand, n, _ int) []int { return []int{n - 1 - random.IntN(n/5+1)} }

// pickInLinkOrder imitates a .text.hot section that the linker does not sort.
func pickInLinkOrder(random *rand.Rand, n, total int) []int {
	return slices.Sorted(slices.Values(random.Perm(n)[:total]))
}

// apply returns the functions in their new order.
func (r reordering) apply(text []knownFunction) []knownFunction {
	random := rand.New(rand.NewPCG(r.seed, 0))
	text = slices.Clone(text)
	var hot []knownFunction
	total := len(text) * r.percent / 100
	for len(hot) < total {
		for _, i := range r.pick(random, len(text), total) {
			if !text[i].moved {
				text[i].moved = true
				hot = append(hot, text[i])
			}
		}
	}
	rest := slices.DeleteFunc(text, func(f knownFunction) bool { return f.moved })
	return slices.Insert(rest, int(r.place*float64(len(rest))), hot...)
}

// link writes the functions as kallsyms would, and returns them with the address of each one in text.
func link(t testing.TB, text, init []knownFunction, padded bool) (functions kallsyms.Table, addresses []uint64) {
	var list strings.Builder
	addr := uint64(0xffffffff81000000)
	emit := func(name string, size uint64) {
		fmt.Fprintf(&list, "%x t %s\n", addr, name)
		addr += size
	}
	section := func(start, end string, members []knownFunction) {
		emit(start, 0)
		for _, f := range members {
			if padded {
				emit("__pfx_"+f.name, 16)
			}
			addresses = append(addresses, addr)
			emit(f.name, f.size)
		}
		emit(end, 1<<20)
	}
	section("_stext", "_etext", text)
	section("_sinittext", "_einittext", init)
	parsed, err := kallsyms.Parse(strings.NewReader(list.String()))
	if err != nil {
		t.Fatal(err)
	}
	functions, _ = parsed.Functions()
	return functions, addresses[:len(text)]
}

// score counts the functions that were given modules, that have modules, and that were given the right ones.
type score struct{ claimed, wanted, right int }

func (s *score) add(got, want string) {
	if got != "" {
		s.claimed++
	}
	if want != "" {
		s.wanted++
	}
	if want != "" && got == want {
		s.right++
	}
}

func (s score) precision() float64 { return percentage(s.right, s.claimed) }
func (s score) recall() float64    { return percentage(s.right, s.wanted) }

func percentage(part, whole int) float64 {
	if whole == 0 {
		return 100
	}
	return 100 * float64(part) / float64(whole)
}

// scoreReordered reorders a kernel, infers its modules, and adds the results to the two scores.
func scoreReordered(t testing.TB, index *srcindex.Index, k knownKernel, r reordering, moved, rest *score) {
	text := r.apply(k.text)
	functions, addresses := link(t, text, k.init, r.padded)
	m := Infer(index, functions, k.builtin).Map()
	for i, f := range text {
		s := rest
		if f.moved {
			s = moved
		}
		s.add(strings.Join(m.At(addresses[i]), "+"), f.modules)
	}
}
