package flame

import (
	"cmp"
	"hash/fnv"
	"slices"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// colour is a fill for dark text on a light page, and one for light text on a dark page.
type colour struct {
	Light string `json:"light"`
	Dark  string `json:"dark"`
}

// User code and the core kernel are quiet, so that modules stand out: built-in ones in greens and blues,
// loadable ones in reds and purples. Waiting is a pattern, not a colour.
var (
	plainColour = colour{"#eceef1", "#2a2f38"}
	coreColour  = colour{"#f6dca6", "#6b5526"}
	bpfColour   = colour{"#ffa45c", "#a5500f"}
	guestColour = colour{"#f2e640", "#6f6a00"}
	userColours = []colour{
		{"#d3d9e2", "#414a59"}, {"#c1c9d6", "#4e596b"}, {"#dcd8d3", "#4d4944"}, {"#cad5d3", "#3f4f4e"}, {"#d5d1df", "#4a4659"},
	}
	builtinColours = []colour{
		{"#6fcf97", "#1d7347"}, {"#7db9f5", "#2060a8"}, {"#5fd6d6", "#0f7078"}, {"#b9dc62", "#566f14"},
		{"#a3aefa", "#4650b4"}, {"#b0ebc9", "#3c6b55"}, {"#aee0fb", "#35657f"}, {"#8fba78", "#3a5c25"},
	}
	loadableColours = []colour{
		{"#f78fb3", "#a52c5c"}, {"#cf9df2", "#7638a8"}, {"#fa907f", "#a8392a"}, {"#f3a9ee", "#8f3489"},
		{"#fbc0c6", "#854952"}, {"#d18fa8", "#6b2943"},
	}
)

// palette holds the colour of each module.
type palette map[string]colour

// newPalette gives each kind's colours to its modules, the heaviest first, so that no two of the heaviest share one.
func newPalette(sets ...*stacks.Set) palette {
	weights, kinds := map[string]float64{}, map[string]string{}
	var modules []string
	for _, set := range sets {
		for name, module := range set.Modules {
			if _, seen := kinds[name]; !seen {
				modules = append(modules, name)
			}
			kinds[name] = module.Kind
		}
		for _, value := range set.Values() {
			for _, row := range set.Tally(value, stacks.ByModule.Grouping()) {
				weights[row.Name] += set.Share(value, row.Total)
			}
		}
	}
	slices.SortFunc(modules, func(a, b string) int { return cmp.Or(cmp.Compare(weights[b], weights[a]), cmp.Compare(a, b)) })

	p := palette{"": plainColour}
	var builtin, loadable int
	for _, module := range modules {
		switch kinds[module] {
		case schema.KindUser:
			p[module] = userColours[0]
		case schema.KindCore:
			p[module] = coreColour
		case schema.KindBPF:
			p[module] = bpfColour
		case schema.KindGuest:
			p[module] = guestColour
		case schema.KindBuiltin:
			p[module] = builtinColours[builtin%len(builtinColours)]
			builtin++
		default:
			p[module] = loadableColours[loadable%len(loadableColours)]
			loadable++
		}
	}
	return p
}

// of gives each user binary a grey of its own, so that the step from a program into a library shows.
func (p palette) of(function stacks.Function, look look) colour {
	switch {
	case look == handOverLook:
		return handOverColour
	case look == wokenByLook || look == heldByLook:
		return linkColour
	case function.Binary == "":
		return p[function.Module]
	}
	hash := fnv.New32a()
	hash.Write([]byte(function.Binary))
	return userColours[hash.Sum32()%uint32(len(userColours))]
}
