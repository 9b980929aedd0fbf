// A library whose builds have the same layout but differ in a function's NAME and in its frame's size, ROOM.
#include "burn.h"

FRAME static void NAME(double length)
{
	volatile char room[ROOM];
	room[0] = 0;
	BURN(length);
	room[1] = room[0];
}

void run(double length)
{
	NAME(length);
	NO_TAIL_CALL();
}
