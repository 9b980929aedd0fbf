// A FUSE file system that stops answering. It serves one program under any name "copy-N", in its own mount namespace.
// usage: stallfs FOLDER PROGRAM
//
// It prints "mounted", and then "open" for each open of a file. At a line "OFFSET" on standard input, it drops the
// first page of copy-0 and all from OFFSET on out of the page cache, unless OFFSET is 0. Then it prints "stalled" and
// reads no more requests. A request that was never read leaves its waiter killable.
// It exits at the end of standard input, which aborts the connection and fails every request.
#include "burn.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#ifndef OWNER
#define OWNER "user_id=0,group_id=0,allow_other"
#endif

enum { FIRST_COPY = FUSE_ROOT_ID + 1, VALID_SECONDS = 3600, LONGEST_LIFE = 180 };

static int device;
static const char *program;
static size_t program_size;
static atomic_int stalled;

// A notification has no request's number, and has its code in place of the error.
static int send_message(uint64_t request, int error, const void *body, size_t size)
{
	struct fuse_out_header header = {.len = sizeof header + size, .error = error, .unique = request};
	return writev(device, (struct iovec[]){{&header, sizeof header}, {(void *)body, size}}, 2) >= 0;
}

#define REPLY(type, ...) send_message(request->unique, 0, &(type){__VA_ARGS__}, sizeof(type))

static struct fuse_attr attributes_of(uint64_t node)
{
	mode_t kind = node == FUSE_ROOT_ID ? S_IFDIR : S_IFREG;
	return (struct fuse_attr){.ino = node, .mode = kind | 0755, .nlink = 1, .size = program_size, .blocks = program_size / 512 + 1};
}

static void answer(const struct fuse_in_header *request)
{
	const void *body = request + 1;
	const struct fuse_read_in *range = body;
	unsigned copy;

	switch (request->opcode) {
	case FUSE_INIT:
		REPLY(struct fuse_init_out, .major = FUSE_KERNEL_VERSION, .minor = 31, .max_readahead = 1 << 17, .max_write = 4096);
		break;
	case FUSE_LOOKUP:
		if (sscanf(body, "copy-%u", &copy) == 1)
			REPLY(struct fuse_entry_out, .nodeid = FIRST_COPY + copy, .attr = attributes_of(FIRST_COPY + copy),
			      .entry_valid = VALID_SECONDS, .attr_valid = VALID_SECONDS);
		else
			send_message(request->unique, -ENOENT, NULL, 0);
		break;
	case FUSE_GETATTR:
		REPLY(struct fuse_attr_out, .attr = attributes_of(request->nodeid), .attr_valid = VALID_SECONDS);
		break;
	case FUSE_STATFS:
		REPLY(struct fuse_statfs_out, .st = {.bsize = 4096, .namelen = 255});
		break;
	case FUSE_OPEN:
		// Closing a file must send no request, because nothing can interrupt the wait for that one.
		REPLY(struct fuse_open_out, .open_flags = FOPEN_KEEP_CACHE | FOPEN_NOFLUSH);
		puts("open");
		break;
	case FUSE_READ: {
		size_t start = range->offset < program_size ? range->offset : program_size, rest = program_size - start;
		send_message(request->unique, 0, program + start, range->size < rest ? range->size : rest);
		break;
	}
	case FUSE_FORGET:
	case FUSE_BATCH_FORGET:
	case FUSE_INTERRUPT:
		break;
	default:
		send_message(request->unique, -ENOSYS, NULL, 0);
	}
}

// Requests are served on a thread of their own, because dropping a page waits for any read of it to be answered.
static void *serve(void *unused)
{
	static uint64_t buffer[FUSE_MIN_READ_BUFFER];
	while (!stalled)
		if (poll(&(struct pollfd){.fd = device, .events = POLLIN}, 1, 10) > 0 && read(device, buffer, sizeof buffer) > 0)
			answer((struct fuse_in_header *)buffer);
	return unused;
}

// A length of zero means up to the end of the file.
static void drop_pages(long offset, long length)
{
	struct fuse_notify_inval_inode_out range = {.ino = FIRST_COPY, .off = offset, .len = length};
	check(send_message(0, FUSE_NOTIFY_INVAL_INODE, &range, sizeof range), "invalidate");
}

int main(int count, char **args)
{
	check(count == 3, "usage");
	alarm(LONGEST_LIFE);
	setlinebuf(stdout);
	int file = open(args[2], O_RDONLY);
	program_size = lseek(file, 0, SEEK_END);
	program = mmap(NULL, program_size, PROT_READ, MAP_PRIVATE, file, 0);
	check(program != MAP_FAILED, args[2]);

	check(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "make a mount namespace");
	device = open("/dev/fuse", O_RDWR | O_NONBLOCK);
	check(device >= 0, "/dev/fuse");
	char options[100];
	snprintf(options, sizeof options, "fd=%d,rootmode=40000," OWNER, device);
	check(!mount("stallfs", args[1], "fuse", MS_NOSUID | MS_NODEV | MS_RDONLY, options), "mount");
	pthread_t server;
	check(!pthread_create(&server, NULL, serve, NULL), "start a thread");
	puts("mounted");

	long offset;
	if (scanf("%ld", &offset) != 1)
		return 0;
	if (offset) {
		drop_pages(0, 1);
		drop_pages(offset, 0);
	}
	stalled = 1;
	pthread_join(server, NULL);
	puts("stalled");
	while (getchar() != EOF) {
	}
	return 0;
}
