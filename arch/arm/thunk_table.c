#include "arch/arm/thunk_table.h"

#include <xxhash.h>

#include "arch/arm/unwind_table.h"
#include "utils/base/bytes.h"

#define INLINE_CODES 3
#define SHORT_FORM 0x80
#define LONG_FORM 0x81

static const struct unwind_rule unknown = { .is_unknown = true };

static void add_code(struct unwind_rule *rule, uint32_t code)
{
	rule->is_unknown |= rule->size == sizeof(rule->codes);
	if (!rule->is_unknown)
		rule->codes[rule->size++] = (uint8_t)code;
}

static struct unwind_rule join(struct unwind_rule first, const uint8_t *codes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		add_code(&first, codes[i]);
	return first.is_unknown ? unknown : first;
}

/* The instructions that take what the change moves off the stack. */
static struct unwind_rule rule_to_pop(struct stack_change change)
{
	struct unwind_rule rule = { 0 };
	uint32_t value = change.value;

	if (change.kind == STACK_PUSH || change.kind == STACK_POP) {
		if (value & 15) {
			add_code(&rule, 0xb1);
			add_code(&rule, value & 15);
		}
		if (value >> 4) {
			add_code(&rule, 0x80 | value >> 12);
			add_code(&rule, value >> 4);
		}
	} else if (change.kind == STACK_PUSH_DOUBLES || change.kind == STACK_POP_DOUBLES) {
		add_code(&rule, 0xc9);
		add_code(&rule, value);
	} else if (change.kind == STACK_FROM_REGISTER) {
		add_code(&rule, 0x90 | value);
	} else if (value > 0x200) {
		uint8_t number[ULEB_ROOM];

		add_code(&rule, 0xb2);
		rule = join(rule, number,
			    (size_t)(put_uleb(number, (value - 0x204) / WORD) - number));
	} else {
		for (; value >= WORD; value -= MIN(value, 0x100))
			add_code(&rule, MIN(value, 0x100) / WORD - 1);
	}
	return rule;
}

static struct unwind_rule apply(struct unwind_rule rule, struct stack_change change, bool adds)
{
	struct unwind_rule step = rule_to_pop(change);

	if (change.kind == STACK_UNCHANGED)
		return rule;
	if (rule.is_unknown || change.kind == STACK_UNKNOWN)
		return unknown;
	if (adds)
		return join(step, rule.codes, rule.size);
	if (step.size > rule.size || memcmp(step.codes, rule.codes, step.size) != 0)
		return unknown;
	return join((struct unwind_rule){ 0 }, rule.codes + step.size, rule.size - step.size);
}

static bool deepens(struct stack_change change)
{
	return change.kind == STACK_PUSH || change.kind == STACK_PUSH_DOUBLES ||
	       change.kind == STACK_GROW;
}

struct unwind_rule unwind_rule_after(struct unwind_rule before, struct stack_change change)
{
	return apply(before, change, deepens(change));
}

struct unwind_rule unwind_rule_before(struct unwind_rule after, struct stack_change change)
{
	return apply(after, change, !deepens(change));
}

struct unwind_rule unwind_rule_of_module(const struct elf_file *file, uint64_t address)
{
	AUTO_VEC byte_vec program = { 0 };

	if (!arm_read_unwind_program(file, address, &program))
		return unknown;
	return join((struct unwind_rule){ 0 }, program.items, program.count);
}

void thunk_table_add(thunk_table *table, size_t offset, const struct unwind_rule *rule)
{
	if (!table->count || memcmp(&VEC_LAST(table).rule, rule, sizeof(*rule)) != 0)
		VEC_PUSH(table, { (uint32_t)offset - 2, *rule });
}

/* Fills the rest of a word, from its top byte down, with the codes from `first` on. */
static uint32_t pack(uint32_t head, size_t count, const struct unwind_rule *rule, size_t first)
{
	for (size_t i = first; i < first + count; i++)
		head = head << 8 | (i < rule->size ? rule->codes[i] : EXIDX_FINISH);
	return head;
}

static void put_long_rule(byte_vec *code, const struct unwind_rule *rule)
{
	uint32_t more_words = (rule->size + 1U) / WORD;

	bytes_put_fixed(code, pack(LONG_FORM << 8 | more_words, 2, rule, 0), WORD);
	for (size_t i = 0; i < more_words; i++)
		bytes_put_fixed(code, pack(0, WORD, rule, 2 + i * WORD), WORD);
	bytes_put_fixed(code, 0, WORD); /* it has no handlers */
}

static void put_offset(byte_vec *code, uint64_t target)
{
	bytes_put_fixed(code, (target - code->count) & INT32_MAX, WORD);
}

uint64_t thunk_table_append(const thunk_table *table, byte_vec *code)
{
	AUTO_VEC u64_vec long_rules = { 0 };
	AUTO_MAP struct map by_hash = { 0 };

	VEC_RESIZE(code, ALIGN_UP(code->count, WORD));
	VEC_FOR_EACH (entry, table) {
		uint64_t *place = map_at(&by_hash, XXH3_64bits(&entry->rule, sizeof(entry->rule)));

		if (entry->rule.size > INLINE_CODES && !*place) {
			*place = code->count;
			put_long_rule(code, &entry->rule);
		}
		VEC_PUSH(&long_rules, *place);
	}
	bytes_put_fixed(code, table->count, WORD);

	uint64_t start = code->count;

	for (size_t i = 0; i < table->count; i++) {
		const struct unwind_rule *rule = &table->items[i].rule;

		put_offset(code, table->items[i].offset);
		if (long_rules.items[i])
			put_offset(code, long_rules.items[i]);
		else
			bytes_put_fixed(code,
					rule->is_unknown ? EXIDX_CANNOT_UNWIND :
							   pack(SHORT_FORM, INLINE_CODES, rule, 0),
					WORD);
	}
	return start;
}
