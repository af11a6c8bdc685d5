/*
 * Only the call's number and architecture are known, so a branch on anything else goes both ways.
 * Every jump is forward, so one pass finds all that can be reached.
 */
#include "utils/protocol/seccomp_filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>

#include "utils/base/macros.h"

#if defined(__x86_64__)
#define OWN_AUDIT_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_AUDIT_ARCH AUDIT_ARCH_AARCH64
#else
#define OWN_AUDIT_ARCH AUDIT_ARCH_ARM
#endif

/* What the accumulator may hold at an instruction. None of them means that it is not reached. */
enum { HOLDS_NUMBER = 1, HOLDS_ARCH = 2, HOLDS_OTHER = 4 };

static bool is_harmless(uint32_t verdict)
{
	uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;

	/* An errno of 0 would pass for success. */
	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
	       (action == SECCOMP_RET_ERRNO && (verdict & SECCOMP_RET_DATA));
}

static bool is_taken(const struct sock_filter *branch, uint32_t value)
{
	switch (BPF_OP(branch->code)) {
	case BPF_JEQ:
		return value == branch->k;
	case BPF_JGT:
		return value > branch->k;
	case BPF_JGE:
		return value >= branch->k;
	default:
		return value & branch->k;
	}
}

static uint8_t held_after(const struct sock_filter *step, uint8_t before)
{
	bool loads_field = step->code == (BPF_LD | BPF_W | BPF_ABS);

	if (loads_field && step->k == offsetof(struct seccomp_data, nr))
		return HOLDS_NUMBER;
	if (loads_field && step->k == offsetof(struct seccomp_data, arch))
		return HOLDS_ARCH;
	return BPF_CLASS(step->code) == BPF_LD || BPF_CLASS(step->code) == BPF_ALU ||
			       step->code == (BPF_MISC | BPF_TXA) ?
		       HOLDS_OTHER :
		       before;
}

/* `next` is the state of the instruction after the branch, and `room` how many there are. */
static void follow_branch(const struct sock_filter *branch, uint8_t held, uint32_t number,
			  uint8_t *next, size_t room)
{
	bool is_known = held != HOLDS_OTHER && BPF_SRC(branch->code) == BPF_K;
	bool jumps = is_taken(branch, held == HOLDS_NUMBER ? number : OWN_AUDIT_ARCH);

	if ((jumps || !is_known) && branch->jt < room)
		next[branch->jt] |= held;
	if ((!jumps || !is_known) && branch->jf < room)
		next[branch->jf] |= held;
}

bool seccomp_filter_may_punish(const struct sock_fprog *filter, uint32_t number)
{
	uint8_t held[filter->len + 1];

	__builtin_memset(held, 0, sizeof(held));
	held[0] = HOLDS_OTHER;
	for (size_t at = 0; at < filter->len; at++) {
		const struct sock_filter *step = &filter->filter[at];
		size_t room = filter->len - at;

		if (!held[at])
			continue;
		if (BPF_CLASS(step->code) == BPF_RET) {
			if (BPF_RVAL(step->code) != BPF_K || !is_harmless(step->k))
				return true;
		} else if (step->code == (BPF_JMP | BPF_JA)) {
			held[at + 1 + MIN(step->k, room - 1)] |= held[at];
		} else if (BPF_CLASS(step->code) == BPF_JMP) {
			for (unsigned kind = HOLDS_NUMBER; kind <= HOLDS_OTHER; kind *= 2)
				follow_branch(step, held[at] & kind, number, &held[at + 1], room);
		} else {
			held[at + 1] |= held_after(step, held[at]);
		}
	}
	return false;
}
