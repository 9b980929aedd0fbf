// Tells Go when modules come and go, since one may take another's address. perf has no record for it.
#pragma once
#include "output.h"

INLINE int report_module(enum record_kind kind, u64 module)
{
	enum { MODULE_NAME_LEN = 56 };
	struct module_event event = { .time = bpf_ktime_get_ns(), .kind = kind };

	bpf_probe_read_kernel(event.name, MODULE_NAME_LEN, module + layout.module_name);
	if (!send(&event, sizeof event))
		COUNT_LOST(modules, 1);
	return 0;
}

SEC("raw_tp/module_load")
int module_loaded(u64 *args) { return report_module(RECORD_MODULE_LOAD, args[0]); }

SEC("raw_tp/module_free")
int module_unloaded(u64 *args) { return report_module(RECORD_MODULE_UNLOAD, args[0]); }
