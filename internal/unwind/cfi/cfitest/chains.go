package cfitest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Each shape of frame calls NEXT, and does something after it so that the call is no jump.
var shapes = []string{
	`NEXT(n); sink++;`,
	`volatile char sized[n + 8]; sized[0] = 1; NEXT(n); sink += sized[0];`,
	`volatile char wide[700]; wide[n] = 1; NEXT(n); sink += wide[n];`,
	`long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink; NEXT(n); sink = a; sink = b; sink = c; sink = d; sink = e; sink = f;`,
	`_Alignas(64) volatile char aligned[64]; aligned[0] = 1; NEXT(n); sink += aligned[0];`,
	`if (n < 0) return; if (n > 99) stop(); NEXT(n); sink++;`,
	`void (*volatile indirect)(long) = NEXT; indirect(n); sink++;`,
	`switch (n) { case 0: sink += 3; break; case 1: NEXT(n); sink++; break; case 2: sink *= 5; NEXT(0); break;
		case 3: sink ^= 9; break; case 4: sink <<= 1; break; case 5: stop(); } sink--;`,
	// This leaves return addresses on the stack, in which later frames have slots that they never write.
	`litter(3); NEXT(n); sink++;`,
}

// RandomChains returns a C program that needs no library. Its main calls link_C_0 for each chain C, and link_C_N calls
// link_C_N+1. The last of each chain spins for a while.
func RandomChains(seed uint64, chains, depth int) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var program strings.Builder
	program.WriteString(`#define FRAME __attribute__((noinline))
volatile long sink, one = 1;
FRAME _Noreturn void stop(void) { for (;;) sink++; }
FRAME void litter(long n) { if (n) litter(n - 1); sink++; }
`)
	calls := ""
	for chain := range chains {
		fmt.Fprintf(&program, "FRAME void link_%d_%d(long n) { for (long i = 0; i < 20000 * n; i++) sink += i; }\n", chain, depth)
		for link := depth - 1; link >= 0; link-- {
			body := strings.ReplaceAll(shapes[random.IntN(len(shapes))], "NEXT", fmt.Sprintf("link_%d_%d", chain, link+1))
			fmt.Fprintf(&program, "FRAME void link_%d_%d(long n) { %s }\n", chain, link, body)
		}
		calls += fmt.Sprintf("link_%d_0(one); ", chain)
	}
	fmt.Fprintf(&program, "int main(void) { for (;;) { %s} }\n", calls)
	return program.String()
}
