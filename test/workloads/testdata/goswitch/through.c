#include "_cgo_export.h"

void through_c(void)
{
	calledBack();
	__asm__ volatile("");
}
