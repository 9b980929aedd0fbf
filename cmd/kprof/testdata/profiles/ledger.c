// The workload of ledger-1.pb.gz and of docs/flame.png: a toy database that computes, talks to itself, and syncs.
// Build it with: cc -g -O1 -fno-inline -fdebug-prefix-map="$PWD"=. -o ledger ledger.c
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static unsigned entries[4096];
static int client, server, journal;

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static void receive_request(void)
{
	char request[512] = "credit";
	for (int i = 0; i < 40; i++) {
		check(send(client, request, sizeof request, 0) > 0, "send");
		check(recv(server, request, sizeof request, 0) > 0, "recv");
	}
}

static unsigned checksum(unsigned sum)
{
	for (int round = 0; round < 16; round++)
		for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
			sum = sum * 31 + entries[i];
	return sum;
}

static void apply_entries(void)
{
	entries[0] = checksum(entries[0] + 1);
}

static void append_journal(void)
{
	for (int i = 0; i < 4; i++)
		check(write(journal, entries, sizeof entries) > 0, "write");
}

static void sync_journal(void)
{
	check(fdatasync(journal) == 0, "fdatasync");
}

static void commit(void)
{
	append_journal();
	sync_journal();
}

static void checkpoint(void)
{
	close(journal);
	journal = open("journal", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	check(journal >= 0, "journal");
}

int main(void)
{
	int pair[2];
	check(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0, "socketpair");
	client = pair[0], server = pair[1], journal = -1;
	for (unsigned n = 0;; n++) {
		if (n % 64 == 0)
			checkpoint();
		receive_request();
		apply_entries();
		commit();
	}
}
