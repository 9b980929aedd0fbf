package sampler

//go:generate go run github.com/cilium/ebpf/cmd/bpf2go -cc clang-19 -strip llvm-strip-19 -target amd64,arm64 -type limit -type record_kind -type user_stack -type wait_state -type cause_bits -type cause_kind -type scratch_slot -type pid_state -type sample_flag -type rule_kind -type placeholder -type python_limit -type python_stack -type python_code -type lock_wait -type sample -type stack_copy -type wait_time -type module_event bpf ../../bpf/kprof.c -- -Wall -Werror -mcpu=v2
//go:generate go run github.com/cilium/ebpf/cmd/bpf2go -cc clang-19 -strip llvm-strip-19 -target amd64,arm64 -no-global-types -output-stem bpf_clock clock ../../bpf/clock.c -- -Wall -Werror -mcpu=v2
