// Leaves work for kworkers, from known functions. write_much writes three times as much as write_little.
// usage: writers much|little|both JOB ROUNDS FOLDER, or writers sync FOLDER
// The job stream fills a file, durable also flushes it, shared fills its part of a common file, and files makes small files.
#include "burn.h"
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK = 1 << 17, SMALL_FILE = 4096, CHUNKS_A_ROUND = 4 };

static char text[CHUNK];
static const char *job;

// Random letters of a short alphabet compress to half, and take long to do so.
static void invent_text(void)
{
	for (int i = 0; i < CHUNK; i++)
		text[i] = 'a' + random() % 12;
}

static int is_job(const char *name) { return !strcmp(job, name); }

static int open_output(const char *name)
{
	if (is_job("files"))
		mkdir(name, 0700);
	int output = is_job("files") ? open(name, O_DIRECTORY) : open(is_job("shared") ? "shared" : name, O_CREAT | O_WRONLY, 0600);
	check(output >= 0, name);
	return output;
}

// Writes the chunks from first up to end. Each is a file of its own, or a part of one file.
FRAME static void write_chunks(int output, long first, long end)
{
	for (long chunk = first; chunk < end; chunk++) {
		if (is_job("files")) {
			char name[24];
			sprintf(name, "%ld", chunk);
			int file = openat(output, name, O_CREAT | O_WRONLY, 0600);
			check(write(file, text, SMALL_FILE) == SMALL_FILE && !close(file), name);
		} else {
			check(pwrite(output, text, CHUNK, chunk * CHUNK) == CHUNK, "write");
		}
	}
	if (is_job("durable"))
		check(!fdatasync(output), "fdatasync");
}

// These two have equal frames, so only a return address tells their stacks apart.
FRAME static void write_much(int output, long round)
{
	write_chunks(output, round * CHUNKS_A_ROUND, round * CHUNKS_A_ROUND + 3);
	NO_TAIL_CALL();
}

FRAME static void write_little(int output, long round)
{
	write_chunks(output, round * CHUNKS_A_ROUND + 3, round * CHUNKS_A_ROUND + 4);
	NO_TAIL_CALL();
}

FRAME static void sync_all(void) { check(!syncfs(open(".", O_DIRECTORY)), "syncfs"); }

int main(int count, char **args)
{
	check(count == 3 || count == 5, "usage");
	check(!chdir(args[count - 1]), args[count - 1]);
	if (count == 3) {
		sync_all();
		return 0;
	}
	job = args[2];
	invent_text();
	int much = strcmp(args[1], "little") ? open_output("much") : -1;
	int little = strcmp(args[1], "much") ? open_output("little") : -1;
	for (long round = 0; round < atol(args[3]); round++) {
		if (much >= 0)
			write_much(much, round);
		if (little >= 0)
			write_little(little, round);
	}
	return 0;
}
