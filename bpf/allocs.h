// Samples the kernel's allocations of objects and of pages, by their bytes.
#pragma once
#include "slab.h"
#include "traced.h"

// A failed allocation gives NULL, and one of no bytes gives this.
enum { ZERO_SIZE_POINTER = 16 };

enum { SMALLEST_STRATUM_BITS = 6 };

// The arguments are the call site, the object, the bytes asked for and the bytes given. Go checks that in BTF.
SEC("raw_tp")
int allocate_bytes(u64 *args)
{
	u64 object = args[1], size = args[3];
	if (object <= ZERO_SIZE_POINTER || !size)
		return 0;

	u32 event = own_event(), stratum = stratum_by_size(size, SMALLEST_STRATUM_BITS);
	TRACE(args, event, stratum, size, (s->sample.detail.size = size, find_slab_object(slot, object)));
	return 0;
}

// Older verifiers let a typed program read the object's argument only through a helper. Go drops a sample that has no size.
INLINE void describe_object(struct scratch *s, void *ctx, u64 cache, u64 size)
{
	s->sample.detail.size = argument(address_of_arguments(ctx), 1) ? size : 0;
	name_cache(&s->sample.detail.object, cache);
}

// Since Linux 6.1 kmem_cache_alloc passes the call site, the object and the cache.
// With BTF's types the cache can be read directly, which is far cheaper than a helper.
SEC("tp_btf")
int allocate_from_cache(u64 *args)
{
	u64 cache = args[2], size = *(u32 *)(cache + layout.cache_size);
	u32 event = own_event(), stratum = stratum_by_size(size, SMALLEST_STRATUM_BITS);
	TRACE(args, event, stratum, size, describe_object(s, args, cache, size));
	return 0;
}

// The arguments are the first page and the order.
SEC("raw_tp/mm_page_alloc")
int allocate_pages(u64 *args)
{
	if (!args[0])
		return 0;

	u64 pages = 1ULL << (args[1] & 31), size = pages << settings.page_shift;
	u32 event = own_event(), stratum = stratum_by_size(pages, 1);
	TRACE(args, event, stratum, size, (void)0);
	return 0;
}
