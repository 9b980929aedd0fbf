// Chooses which events to sample, and what each sample stands for. docs/events.md has the reasoning.
//
// This is stratified sampling. Events are laid end to end on a line, each as long as its size. The line is cut into blocks
// of one period, and the event at a random point of each block is sampled with the period as its weight. Only the past
// sets a block's period, so sums are unbiased. The period is the volume of about the last second divided by the budget.
#pragma once
#include "output.h"

enum {
	STRATUM_BITS = 3,
	STRATA = 1 << STRATUM_BITS,
	MAX_PERIOD = 1 << 30,
	ONE_SAMPLE = 256, // in stratum.taken, so that it decays smoothly
	EPOCH_SHIFT = 3, // a pacer ages once in every 2^3 jiffies
};

// The events of one kind, such as those of one thread. A rare kind has a line of its own, so a common one cannot hide it.
struct stratum {
	s64 to_point; // the distance to the next point
	u64 after_point; // the rest of that point's block
	u64 period;
	u64 volume, taken; // decaying sums: of the wanted samples' weights, and of their number
};

// One event on one CPU.
struct pacer {
	u64 epoch, aged_at;
	u64 busy_strata; // they share the budget
	u64 waited, longest; // for locks: a decaying sum and maximum of the lengths of waits
	u64 counted, runs, last_period; // for a perf counter: its count at the last sample, and the program's runs since
	struct stratum strata[STRATA];
};

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_NUMBER(value_size, sizeof(struct pacer));
} pacers SEC(".maps");

// Go loads a copy of a program for each event, and puts the event's index in place of this constant.
INLINE u32 own_event(void)
{
	u64 index;
	asm volatile("%0 = %1 ll" : "=r"(index) : "i"(EVENT_PLACEHOLDER));
	return index;
}

INLINE struct pacer *pacer_of(u32 event) { return bpf_map_lookup_elem(&pacers, &event); }

INLINE const volatile struct event_setting *setting_of(u64 event)
{
	OPAQUE(event);
	return &event_settings[event % MAX_EVENTS];
}

INLINE struct stratum *stratum_in(struct pacer *pacer, u64 index)
{
	OPAQUE(index);
	return &pacer->strata[index % STRATA];
}

INLINE u32 stratum_by_address(u64 address) { return address * 0x9e3779b97f4a7c15 >> (64 - STRATUM_BITS); }

// Each stratum spans a factor of 4: below 2^least_bits, below 4 times that, and so on.
INLINE u32 stratum_by_size(u64 size, const u32 least_bits)
{
	u64 index = 0;
#pragma clang loop unroll(full)
	for (int i = 0; i < STRATA - 1; i++) {
		// There is no branch here, so that the verifier has one path to follow.
		u64 room = (1ULL << (least_bits + 2 * i)) - 1 - size;
		OPAQUE(room);
		index += room >> 63;
		OPAQUE(index);
	}
	return index;
}

INLINE u64 due_period(u32 event, struct pacer *pacer, struct stratum *stratum)
{
	const volatile struct event_setting *setting = setting_of(event);
	u64 period = setting->period ?: stratum->volume * pacer->busy_strata / setting->budget + 1;
	return period < MAX_PERIOD ? period : MAX_PERIOD;
}

INLINE void add_block(struct stratum *stratum, u64 period)
{
	u64 point = (bpf_get_prandom_u32() * period >> 32) + 1;
	stratum->to_point += stratum->after_point + point;
	stratum->after_point = period - point;
	stratum->period = period;
}

// Gives up the present block if its period is far off, as it is when a burst begins or has ended.
VERIFIED_ONCE int retune(u32 event, u32 index)
{
	struct pacer *pacer = pacer_of(event);
	if (!pacer)
		return 0;

	struct stratum *stratum = stratum_in(pacer, index);
	u64 period = due_period(event, pacer, stratum);
	if (period >= 2 * stratum->period || 2 * period <= stratum->period) {
		stratum->to_point = stratum->after_point = 0;
		add_block(stratum, period);
	}
	return 0;
}

// Approximates value * exp(-elapsed / 1 s).
INLINE u64 decayed(u64 value, u64 elapsed)
{
	u64 halvings = elapsed >> 29, rest = elapsed >> 20 & 511;
	value >>= halvings & 63;
	return value - (value * rest >> 10);
}

VERIFIED_ONCE int age_pacer(u32 event)
{
	struct pacer *pacer = pacer_of(event);
	if (!pacer)
		return 0;

	u64 now = bpf_ktime_get_ns(), elapsed = now - pacer->aged_at, busy = 0;
	elapsed = elapsed < 30000ULL * MILLISECOND ? elapsed : 30000ULL * MILLISECOND;
	pacer->epoch = bpf_jiffies64() >> EPOCH_SHIFT;
	pacer->aged_at = now;
	pacer->waited = decayed(pacer->waited, elapsed);
	pacer->longest = decayed(pacer->longest, elapsed);
#pragma clang loop unroll(disable)
	for (int i = 0; i < STRATA; i++) {
		struct stratum *stratum = stratum_in(pacer, i);
		stratum->volume = decayed(stratum->volume, elapsed);
		stratum->taken = decayed(stratum->taken, elapsed);
		busy += (setting_of(event)->budget * (ONE_SAMPLE / 16) - stratum->taken) >> 63;
	}
	pacer->busy_strata = busy ?: 1;
#pragma clang loop unroll(disable)
	for (int i = 0; i < STRATA; i++)
		retune(event, i);
	return 0;
}

// This is all that an event costs unless it is sampled. One that is at least a period long always is.
INLINE bool is_due(u32 event, struct pacer *pacer, u32 index, u64 size)
{
	if (pacer->epoch != bpf_jiffies64() >> EPOCH_SHIFT)
		age_pacer(event);
	struct stratum *stratum = stratum_in(pacer, index);
	return size >= stratum->period || (stratum->to_point -= size) <= 0;
}

// The samples of all events may take a tenth of a CPU's time, after a burst of a second. This is the generic cell rate algorithm.
enum { TIME_SHARE = 10, DOUBLING_BITS = 29, MAX_DOUBLINGS = 8 };
#define FREE_DEBT (TIME_SHARE * 1000ULL * MILLISECOND)

INLINE void spend_time(u64 since)
{
	struct cpu_state *cpu = only_entry(&cpu_states);
	if (!cpu)
		return;

	u64 now = bpf_ktime_get_ns(), latest = now + FREE_DEBT + ((u64)MAX_DOUBLINGS << DOUBLING_BITS);
	u64 repaid_at = (cpu->repaid_at > now ? cpu->repaid_at : now) + TIME_SHARE * (now - since);
	cpu->repaid_at = repaid_at < latest ? repaid_at : latest;
}

// Returns how many times over a sample counts against the budget. It is more than once if kprof is falling behind,
// or if many events or deep stacks make samples take more than their share of the time.
VERIFIED_ONCE u64 pressure(void)
{
	struct cpu_state *cpu = only_entry(&cpu_states);
	void *ring = own_ring();
	if (!cpu || !ring)
		return 1;

	s64 excess = cpu->repaid_at - bpf_ktime_get_ns() - FREE_DEBT;
	u64 times = excess > 0 ? 2ULL << (excess >> DOUBLING_BITS & 15) : 1;
	return ring_used(ring) > settings.ring_size / 2 ? 8 * times : times;
}

// Moves past an event that is due, and returns its weight. Only a wanted one uses up the budget.
VERIFIED_ONCE u64 weigh(u32 event, u32 index, u64 size, u32 wanted)
{
	struct pacer *pacer = pacer_of(event);
	if (!pacer)
		return 0;

	struct stratum *stratum = stratum_in(pacer, index);
	bool certain = size >= stratum->period;
	if (wanted) {
		stratum->volume += (certain ? size : stratum->period) * pressure();
		stratum->taken += ONE_SAMPLE;
	}
	if (certain) {
		retune(event, index);
		return size;
	}

	// An event may reach into the next block and hold its point too. No block is shorter than the event, so it holds no third.
	u64 period = due_period(event, pacer, stratum), weight = stratum->period;
	period = period > size ? period : size;
	add_block(stratum, period);
	if (stratum->to_point <= 0) {
		weight += period;
		add_block(stratum, period);
	}
	return weight;
}
