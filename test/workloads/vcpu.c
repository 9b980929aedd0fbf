// Runs a KVM virtual machine whose one CPU spins. It is for x86-64 only.
// usage: vcpu SECONDS
#include "burn.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/time.h>

// A CPU comes out of reset 16 bytes below 4 GiB.
enum { PAGE = 4096, RESET_OFFSET = PAGE - 16 };
static const unsigned long last_page = (1UL << 32) - PAGE;

static int create_vcpu(void)
{
	int kvm = open("/dev/kvm", O_RDWR);
	check(kvm >= 0, "/dev/kvm");
	int machine = ioctl(kvm, KVM_CREATE_VM, 0);
	check(machine >= 0, "KVM_CREATE_VM");

	unsigned char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	check(code != MAP_FAILED, "mmap");
	// These two bytes are a jump to itself.
	code[RESET_OFFSET] = 0xeb;
	code[RESET_OFFSET + 1] = 0xfe;
	struct kvm_userspace_memory_region region = {
		.guest_phys_addr = last_page,
		.memory_size = PAGE,
		.userspace_addr = (unsigned long)code,
	};
	check(!ioctl(machine, KVM_SET_USER_MEMORY_REGION, &region), "KVM_SET_USER_MEMORY_REGION");

	int vcpu = ioctl(machine, KVM_CREATE_VCPU, 0);
	check(vcpu >= 0, "KVM_CREATE_VCPU");
	return vcpu;
}

static void do_nothing(int number) { (void)number; }

// The guest never stops of itself, so a signal brings the thread back to look at the clock.
FRAME static void run_vcpu(int vcpu, double length)
{
	signal(SIGALRM, do_nothing);
	struct timeval interval = { .tv_usec = 250000 };
	setitimer(ITIMER_REAL, &(struct itimerval){ interval, interval }, NULL);
	FOR_CPU_SECONDS(length)
		check(ioctl(vcpu, KVM_RUN, 0) < 0 && errno == EINTR, "KVM_RUN");
}

int main(int count, char **args)
{
	check(count == 2, "usage");
	run_vcpu(create_vcpu(), atof(args[1]));
	return 0;
}
