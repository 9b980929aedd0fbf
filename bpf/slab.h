// Finds the slab cache of a kernel address, through the struct page that describes it.
#pragma once
#include "scratch.h"
#include "settings.h"

// Zero for an address outside the linear map of memory.
INLINE u64 head_page_of(u64 address)
{
	if (address - slab_map.start >= slab_map.size)
		return 0;

	u64 page = slab_map.first_page + ((address - slab_map.start) >> settings.page_shift) * slab_map.page_struct_size;
	u64 head = kernel_u64(page + layout.page_head);
	if (!(head & 1))
		return page;
	// In newer kernels a tail page may hold a mask for its own address, in place of a pointer to the head.
	return head > -(1ULL << 30) ? page & head : head - 1;
}

// Other kinds of page keep other things in that word. A true cache is itself an object of the cache of caches.
INLINE u64 cache_in(u64 page)
{
	u64 cache = page ? kernel_u64(page + layout.slab_cache) : 0;
	u64 its_page = head_page_of(cache);
	return its_page && kernel_u64(its_page + layout.slab_cache) == slab_map.cache_of_caches ? cache : 0;
}

INLINE void name_cache(struct slab_object *object, u64 cache)
{
	bpf_probe_read_kernel_str(object->cache, sizeof object->cache, kernel_u64(cache + layout.cache_name));
}

// Describes the object that holds an address in a slot's sample, if there is one.
VERIFIED_ONCE int find_slab_object(u32 slot, u64 address)
{
	struct scratch *s = scratch_in(slot);
	u64 page = head_page_of(address), cache = cache_in(page);
	if (!s || !cache)
		return 0;

	struct slab_object *object = &s->sample.detail.object;
	u64 first = slab_map.start + ((page - slab_map.first_page) / slab_map.page_struct_size << settings.page_shift);
	name_cache(object, cache);
	object->size = kernel_u32(cache + layout.cache_object_size);
	object->offset = (address - first - kernel_u32(cache + layout.cache_left_pad)) % kernel_u32(cache + layout.cache_size);
	object->is_shared = (s32)kernel_u32(cache + layout.cache_users) > 1;
	return 0;
}
