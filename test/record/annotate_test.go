package record

import (
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/kprof/kprof/test/harness"
)

// annotated runs kprof annotate on what a recording wrote, as a user.
func annotated(t *testing.T, recording *harness.Process, uid uint32, args ...string) string {
	t.Helper()
	file, err := os.Open(recording.Succeed().Dir + "/cpu.pb.gz")
	harness.Must(t, err)
	defer file.Close()
	p := harness.Command(t, harness.Kprof(t), append(append([]string{"annotate"}, args...), "-")...)
	p.Stdin, p.Dir, p.SysProcAttr.Credential = file, "/", &syscall.Credential{Uid: uid}
	return p.Succeed().Out.String()
}

func TestAnnotateTheRunningKernel(t *testing.T) {
	t.Parallel()
	recording := harness.Record(t, "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=4k", "count=300000")
	listing := annotated(t, recording, 0, "ksys_read", "--process", "dd")
	harness.ExpectText(t, listing, `code from the running kernel`)
	harness.ExpectText(t, listing, `(?m)^ +[\d.% <]* [5-9]\d\.\d% +\+0x\w+ >? +(call|bl) +vfs_read$|100\.0% +\+0x\w+ >? +(call|bl) +vfs_read\n`)

	const nobody = 65534
	harness.ExpectText(t, annotated(t, recording, nobody, "ksys_read"), `No code: .* run kprof with sudo(.|\n)*%.*the call before this offset|before the kernel patched it`)
}

func TestAnnotateABPFProgramUntilItIsReplaced(t *testing.T) {
	t.Parallel()
	recording := harness.Record(t, "-p", strconv.Itoa(os.Getpid()), "-d", "500ms")
	spec := &ebpf.ProgramSpec{Name: "annotated", Type: ebpf.SocketFilter, License: "MIT", Instructions: asm.Instructions{asm.LoadMem(asm.R0, asm.R1, 0, asm.Word)}}
	for range 500 {
		spec.Instructions = append(spec.Instructions, asm.Mul.Imm(asm.R0, 0x1234567))
	}
	spec.Instructions = append(spec.Instructions, asm.Return())
	program, err := ebpf.NewProgram(spec)
	harness.Must(t, err)
	defer program.Close()
	info, err := program.Info()
	harness.Must(t, err)
	name := "bpf_prog_" + info.Tag + "_annotated"

	ended := make(chan int)
	recording.Begin()
	go func() { ended <- recording.Status() }()
	for running := true; running; {
		_, err := program.Run(&ebpf.RunOptions{Data: make([]byte, 64), Repeat: 10000})
		harness.Must(t, err)
		select {
		case <-ended:
			running = false
		case <-time.After(20 * time.Millisecond):
		}
	}
	harness.ExpectText(t, annotated(t, recording, 0, name), `code from the running kernel(.|\n)*% +\+0x\w+ +i?mul `)

	// The same instructions get the same name, and may get the same address.
	program.Close()
	time.Sleep(100 * time.Millisecond)
	twin, err := ebpf.NewProgram(spec)
	harness.Must(t, err)
	defer twin.Close()
	harness.ExpectText(t, annotated(t, recording, 0, name), `No code: the BPF program has been unloaded or replaced`)
}
