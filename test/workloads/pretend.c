// Runs a command as if on another kernel, by stepping into its system calls through seccomp.
// usage: pretend version TEXT COMMAND...       uname gives TEXT as the kernel's version
//        pretend refusing FUNCTION COMMAND...  the verifier refuses each BPF program that holds FUNCTION
#include "burn.h"
#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

static int listener, changes_version;
static const char *text;
static pid_t command;

static int copy(typeof(process_vm_readv) move, pid_t thread, void *own, __u64 theirs, size_t size)
{
	return move(thread, &(struct iovec){ own, size }, 1, &(struct iovec){ (void *)theirs, size }, 1, 0) == (ssize_t)size;
}

// Returns a copy of the BTF that one of the command's descriptors stands for, or null. It is valid until the next call.
static struct btf_header *read_btf(int their_fd)
{
	static _Alignas(8) char btf[1 << 20];
	int process = syscall(SYS_pidfd_open, command, 0), fd = syscall(SYS_pidfd_getfd, process, their_fd, 0);
	struct bpf_btf_info info = { .btf = (__u64)btf, .btf_size = sizeof btf };
	union bpf_attr attr = { .info = { fd, sizeof info, (__u64)&info } };
	int failed = syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof attr.info);
	close(fd);
	close(process);
	return failed || info.btf_size > sizeof btf ? NULL : (void *)btf;
}

static const char *type_name(struct btf_header *btf, __u32 id)
{
	// These many words follow a type of each kind, once and for each of its members.
	static const int once[32] = { [BTF_KIND_INT] = 1, [BTF_KIND_ARRAY] = 3, [BTF_KIND_VAR] = 1, [BTF_KIND_DECL_TAG] = 1 };
	static const int each[32] = { [BTF_KIND_STRUCT] = 3, [BTF_KIND_UNION] = 3, [BTF_KIND_ENUM] = 2,
				      [BTF_KIND_FUNC_PROTO] = 2, [BTF_KIND_DATASEC] = 3, [BTF_KIND_ENUM64] = 3 };
	char *body = (char *)btf + btf->hdr_len;
	struct btf_type *type = (void *)(body + btf->type_off);
	for (; id > 1; id--) {
		int kind = BTF_INFO_KIND(type->info);
		type = (void *)((__u32 *)(type + 1) + once[kind] + each[kind] * BTF_INFO_VLEN(type->info));
	}
	return body + btf->str_off + type->name_off;
}

// Has the function begin by writing to the frame pointer. So the refusal and its log are the real verifier's.
static void spoil_program(pid_t thread, __u64 address)
{
	union bpf_attr attr;
	if (!copy(process_vm_readv, thread, &attr, address, offsetof(union bpf_attr, line_info)))
		return;
	struct btf_header *btf = read_btf(attr.prog_btf_fd);
	struct bpf_insn forbidden = { .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_10 };
	struct bpf_func_info function;
	for (__u32 i = 0; btf && i < attr.func_info_cnt; i++) {
		if (copy(process_vm_readv, thread, &function, attr.func_info + i * sizeof function, sizeof function) &&
		    !strcmp(type_name(btf, function.type_id), text))
			copy(process_vm_writev, thread, &forbidden, attr.insns + function.insn_off * sizeof forbidden, sizeof forbidden);
	}
}

static void give_version(pid_t thread, __u64 address)
{
	struct utsname name;
	uname(&name);
	snprintf(name.version, sizeof name.version, "%s", text);
	copy(process_vm_writev, thread, &name, address, sizeof name);
}

// A signal may interrupt a call at any point here. It is then made again, so failures are passed over.
static void supervise(void)
{
	for (;;) {
		struct seccomp_notif call = {};
		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
			continue;
		struct seccomp_notif_resp answer = { .id = call.id, .flags = changes_version ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE };
		if (changes_version)
			give_version(call.pid, call.data.args[0]);
		else if (call.data.args[0] == BPF_PROG_LOAD)
			spoil_program(call.pid, call.data.args[1]);
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
}

static pthread_barrier_t started;

// The filter holds for this thread and its children, but not for the supervisor.
static void *run_command(void *args)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, changes_version ? SYS_uname : SYS_bpf, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof filter / sizeof *filter, filter };
	listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
	check(listener >= 0, "seccomp");
	if (!(command = fork()))
		check(!execvp(*(char **)args, args), "exec");
	pthread_barrier_wait(&started);
	int status;
	check(waitpid(command, &status, 0) == command, "wait");
	exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

int main(int count, char **args)
{
	check(count >= 4, "usage");
	changes_version = !strcmp(args[1], "version");
	text = args[2];
	pthread_t runner;
	pthread_barrier_init(&started, NULL, 2);
	check(!pthread_create(&runner, NULL, run_command, args + 3), "pthread_create");
	pthread_barrier_wait(&started);
	supervise();
}
