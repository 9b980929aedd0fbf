package record

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"syscall"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

// xzOf packs what a command prints as one block. The block's header is at 12, and its dictionary size at 16.
func xzOf(t *testing.T, command string) []byte {
	return []byte(testenv.Run(t, "sh", "-c", command+" | xz -0 -T1"))
}

// bomb repeats a block of 16 MiB, which is quicker than packing a gigabyte.
func bomb(t *testing.T) []byte {
	packed := xzOf(t, `{ printf '\177ELF'; head -c 16777212 /dev/zero; }`)
	indexAt := len(packed) - 12 - 4*int(binary.LittleEndian.Uint32(packed[len(packed)-8:])+1)
	return bytes.Join([][]byte{packed[:12], bytes.Repeat(packed[12:indexAt], 64), packed[indexAt:]}, nil)
}

func TestHostileBinariesInOneProfile(t *testing.T) {
	t.Parallel()
	dir := prepared(t, "cp program healthy; cp program outside; cp program frames; strip program", "-g")
	valid := xzOf(t, "cat "+dir+"/healthy")
	greedy := bytes.Clone(valid)
	greedy[16] = 40
	binary.LittleEndian.PutUint32(greedy[20:], crc32.ChecksumIEEE(greedy[12:20]))
	for name, data := range map[string][]byte{"bomb": bomb(t), "greedy": greedy, "short": valid[:len(valid)/2], "text": xzOf(t, "seq 1000")} {
		h.Must(t, os.WriteFile(dir+"/section", data, 0o600))
		testenv.Run(t, "objcopy", "--add-section", ".gnu_debugdata="+dir+"/section", dir+"/program", dir+"/"+name)
	}
	testenv.Run(t, "sh", "-ec", `cd $0
		printf '\377\377\377\377\377\377\377\177' | dd of=outside bs=1 seek=40 conv=notrunc status=none
		for section in .eh_frame .debug_info; do
			at=$(objdump -h frames | awk -v name=$section '$2 == name { print $6 }')
			head -c 900 /dev/zero | tr '\0' '\352' | dd of=frames bs=1 seek=$((0x$at)) conv=notrunc status=none
		done`, dir)

	run := h.Record(t, "--", "sh", "-c", `for name in bomb greedy short text outside frames healthy; do $0/$name deep 0.15; done`, dir)
	all := run.Profile()
	all.Where("comm", "healthy").ExpectMostly(t, fromMain+`descend;leaf`, 0.9)
	all.Where("comm", "frames").ExpectMostly(t, `^\[truncated\];leaf`, 0.9)
	for name, warning := range map[string]string{
		"bomb": "more than the limit", "greedy": "dictionary of 4096 MiB", "short": "cut short", "text": "not an ELF file", "outside": "lie outside the file",
	} {
		all.Where("comm", name).ExpectMostly(t, `^`+name+`\+0x\w+;.*;`+name+`\+0x\w+`, 0.9)
		h.ExpectText(t, run.Err.String(), `warning: \S+/`+name+`: .*`+warning)
	}
	h.ExpectText(t, run.Err.String(), `/frames: broken call-frame information`)
	t.Logf("peak memory %d MB", run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10)
}

func TestBinaryShrinksWhileInUse(t *testing.T) {
	t.Parallel()
	dir := prepared(t, "cp program healthy")
	run := h.Record(t, "--", "sh", "-c", `$0/program deep 0.5; : >$0/program; $0/healthy deep 0.2`, dir)
	all := run.Profile()
	all.Where("comm", "program").ExpectMostly(t, `;program\+0x\w+$`, 0.9)
	all.Where("comm", "healthy").ExpectMostly(t, fromMain+`descend;leaf`, 0.9)
	h.ExpectText(t, run.Err.String(), `program was written over or cut short`)
}

func TestBinaryReplacedByAFIFO(t *testing.T) {
	dir := prepared(t, ":")
	run := h.Record(t, "--", "sh", "-c", `sleep 0.3; for i in $(seq 10); do cp $0/program x$i; ./x$i deep 0.01; rm x$i; mkfifo x$i; done`, dir)
	run.Profile().Matching(`leaf|x\d+\+0x`).ExpectMostly(t, `x\d+\+0x\w+`, 0.3)
}

func TestHostileNamesStayText(t *testing.T) {
	t.Parallel()
	program := h.Copy(t, h.Workload(t, "cpu.c", "-s"), t.TempDir()+"/\x1b[2J;\n\xff</script>"[:9])
	run := h.Record(t, "--", program, "deep", "0.2")
	all := run.Profile()
	all.ExpectShare(t, "escaped", all.Where("comm", `\x1b[2J;\x0a\xff<`), 0.95)
	if bytes.ContainsAny([]byte(run.Err.String()), "\x1b\xff") {
		t.Errorf("raw bytes in %q", &run.Err)
	}
}
