package stackstest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// Mixed has every kind of stack, in 100 samples and 4 s of waiting.
func Mixed() []Row {
	const sync = "main commit libc.so.6`fsync vmlinux`vfs_fsync ext4`ext4_sync_file "
	network := Stack("main serve libc.so.6`send vmlinux`tcp_sendmsg nf_tables`nft_do_chain", 10)
	network.Process, network.Subsystem = "server", "net/netfilter"
	return []Row{
		Stack("main compute", 30),
		Stack(sync+"ext4`ext4_writepages vmlinux`memcpy", 25),
		Stack(sync+"jbd2`jbd2_journal_stop", 15),
		Stack(sync+"vmlinux`asm_common_interrupt vmlinux`handle_irq", 5),
		Stack("main libc.so.6`read vmlinux`vfs_read", 11),
		Stack("main libc.so.6`ioctl lio:lio_vf`lio_set", 4),
		network,
		Wait(sync+"jbd2`jbd2_log_wait_commit", 3*time.Second),
		Wait("main libc.so.6`nanosleep vmlinux`do_nanosleep", time.Second),
	}
}

// Hostile are names that would do harm if they were taken for anything but text.
var Hostile = []string{
	`</script><script>document.title='owned'</script>`, `<img src=x onerror="document.title='owned'">`, "<!--<script>",
	"a;b", "line\nbreak", "\x1b]0;owned\a\x1b[31m", "ends in 42", "{{script}}", "a&zoom=b#c%", "\xff\xfe", "\u202egnp.exe", "]]>",
}

// HostileRows uses each of the Hostile names for a process, a function and a module.
func HostileRows() []Row {
	var rows []Row
	for _, name := range Hostile {
		rows = append(rows, Row{Frames: []string{"main", name, name + "`" + name}, Samples: 1, Process: name, Subsystem: name})
	}
	return rows
}

// Random makes stacks that branch off one another, as real ones do, with recursion, interrupts, shared code and waits.
// There are so many names that nearly all the stacks differ.
func Random(random *rand.Rand, count, depth int) []Row {
	homes := []string{"vmlinux", "vmlinux", "ext4", "jbd2", "nf_tables", "lio", "lio:lio_vf"}
	rows := make([]Row, 0, count)
	for range count {
		frames := []string{"main"}
		if len(rows) > 0 {
			// Multiplying two random numbers favours the first stacks, so that their frames become wide.
			other := rows[int(float64(len(rows))*random.Float64()*random.Float64())].Frames
			frames = slices.Clone(other[:1+random.IntN(len(other))])
		}
		for grown := false; !grown || len(frames) < depth/2+random.IntN(depth); grown = true {
			name := fmt.Sprintf("function_%d", random.IntN(max(count/20, 8)))
			if _, _, inKernel := split(frames[len(frames)-1]); inKernel || random.IntN(depth) < 2 {
				name = homes[random.IntN(len(homes))] + "`" + name
			}
			if random.IntN(10*depth) == 0 {
				name = "vmlinux`asm_common_interrupt"
			}
			frames = append(frames, name)
		}
		row := Row{Frames: frames, Process: fmt.Sprint("process", len(frames[min(3, len(frames)-1)])%3), Subsystem: homes[random.IntN(3)]}
		if random.IntN(4) == 0 {
			row.Frames, row.Waited = append(frames, "vmlinux`__schedule"), time.Duration(1+random.IntN(1e7))
		} else {
			row.Samples = 1 + random.Int64N(9)
		}
		rows = append(rows, row)
	}
	return rows
}
