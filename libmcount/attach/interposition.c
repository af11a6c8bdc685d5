#include "libmcount/attach/interposition.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include "libmcount/attach/port.h"
#include "libmcount/control.h"
#include "libmcount/lookup.h"
#include "libmcount/patching/modules.h"
#include "libmcount/processes/forks.h"
#include "libmcount/surroundings.h"

#define REDIRECT_LIMIT LOOKUP_PIN_LIMIT

static struct redirect {
	const char *name;
	ElfW(Sym) *symbol; /* libc's */
	uintptr_t bias;
	uintptr_t original;
	uintptr_t wrapper;
} redirects[REDIRECT_LIMIT];
static size_t redirect_count;

typedef void slot_visitor(uintptr_t *slot, const char *name);

#ifdef MACHINE_HAS_NO_ADDENDS
typedef ElfW(Rel) relocation;
enum { TABLE = DT_REL, TABLE_SIZE = DT_RELSZ, RELATIVE_COUNT = DT_RELCOUNT };
#else
typedef ElfW(Rela) relocation;
enum { TABLE = DT_RELA, TABLE_SIZE = DT_RELASZ, RELATIVE_COUNT = DT_RELACOUNT };
#endif
#define OWN_ELF(name) _ElfW(ELF, __ELF_NATIVE_CLASS, name)

static void visit_table(const struct link_map *module, const relocation *table, size_t first,
			size_t size, slot_visitor *visitor)
{
	const ElfW(Sym) *symbols = lookup_dynamic_pointer(module, DT_SYMTAB);
	const char *names = lookup_dynamic_pointer(module, DT_STRTAB);

	for (size_t i = first; i < size / sizeof(*table); i++) {
		if (MACHINE_BINDS_SLOT(OWN_ELF(R_TYPE)(table[i].r_info)))
			visitor((uintptr_t *)(module->l_addr + table[i].r_offset),
				names + symbols[OWN_ELF(R_SYM)(table[i].r_info)].st_name);
	}
}

static void visit_slots(const struct link_map *module, slot_visitor *visitor)
{
	visit_table(module, lookup_dynamic_pointer(module, TABLE),
		    lookup_dynamic_value(module, RELATIVE_COUNT),
		    lookup_dynamic_value(module, TABLE_SIZE), visitor);
	visit_table(module, lookup_dynamic_pointer(module, DT_JMPREL), 0,
		    lookup_dynamic_value(module, DT_PLTRELSZ), visitor);
}

static void bind_slot(uintptr_t *slot, const char *name)
{
	*slot = (uintptr_t)lookup_next(&(void *){ NULL }, name);
}

void interposition_bind_imports(const struct link_map *program)
{
	lookup_stand_before(program);
	visit_slots(lookup_own_module(), bind_slot);
}

/* A module that is being loaded has yet to protect its GOT, and has to find it as it left it. */
static bool is_writable(const void *address)
{
	return SYSCALL(futex, &(uint32_t){ 0 }, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
		       FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

static bool is_among_code(uintptr_t address)
{
	FOR_EACH_LOADED (module) {
		if (address - module->start < module->size && module_has_code_at(module, address))
			return true;
	}
	return false;
}

static void write_word(uintptr_t *address, uintptr_t value)
{
	uintptr_t page = ALIGN_DOWN((uintptr_t)address, page_size);
	int protection = PROT_READ | (is_among_code((uintptr_t)address) ? PROT_EXEC : 0);

	if (*address == value)
		return;
	if (is_writable(address)) {
		*address = value;
	} else if (!SYSCALL(mprotect, page, page_size, protection | PROT_WRITE)) {
		*address = value;
		SYSCALL(mprotect, page, page_size, protection);
	}
}

/* A function that another module has put in front of libc's stays in front. */
static void add_redirect(const char *name, uintptr_t wrapper)
{
	const struct link_map *module = _r_debug.r_map;
	ElfW(Sym) *symbol = NULL;

	while (module && !(symbol = lookup_symbol(module, name)))
		module = module->l_next;
	if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
	    redirect_count == REDIRECT_LIMIT ||
	    !(text_contains(module->l_name, "libc.so.") || module->l_addr == _r_debug.r_ldbase))
		return;
	lookup_pin(symbol);
	redirects[redirect_count++] =
		(struct redirect){ name, symbol, module->l_addr, module->l_addr + symbol->st_value,
				   wrapper };
}

/* Handlers cannot be registered for fork(): that takes locks, and theirs would run out of turn. */
void *forward_machine_fork(uintptr_t unused)
{
	static void *next;

	(void)unused;
	forks_announce();
	return lookup_next(&next, "fork");
}

/* glibc readies a stack that it uses again with this, but knows nothing of libmcount's storage. */
static void *reuse_storage(void *thread_pointer, bool initialises)
{
	static void *next;

	if (thread_pointer)
		memset((char *)thread_pointer + control.tls_offset, 0, (size_t)control.tls_size);
	return ((__typeof__(&reuse_storage))lookup_next(&next, "_dl_allocate_tls_init"))(
		thread_pointer, initialises);
}

/* The symbols that a module defines end its table, and the last ends a chain of the hash table. */
static void find_redirects(void)
{
	const struct link_map *own = lookup_own_module();
	const ElfW(Sym) *symbols = lookup_dynamic_pointer(own, DT_SYMTAB);
	const char *names = lookup_dynamic_pointer(own, DT_STRTAB);
	const uint32_t *header = lookup_dynamic_pointer(own, DT_GNU_HASH);
	const uint32_t *buckets = (const uint32_t *)((const uintptr_t *)&header[4] + header[2]);
	const uint32_t *chains = buckets + header[0] - header[1];

	for (size_t bucket = 0; bucket < header[0]; bucket++) {
		for (uint32_t i = buckets[bucket]; i; i = chains[i] & 1 ? 0 : i + 1)
			add_redirect(names + symbols[i].st_name, own->l_addr + symbols[i].st_value);
	}
	add_redirect("fork", (uintptr_t)machine_fork);
	add_redirect("_dl_allocate_tls_init", (uintptr_t)reuse_storage);
}

static bool serves_unwinders(const struct redirect *redirect)
{
	return text_equals(redirect->name, "_dl_find_object") ||
	       text_equals(redirect->name, "__gnu_Unwind_Find_exidx") ||
	       text_equals(redirect->name, "dl_iterate_phdr");
}

/* A recorder always loads the libmcount that can wrap locks, since the next one may want that. */
static bool is_wanted(const struct redirect *redirect)
{
	static const char *const lock_prefixes[] = { "pthread_", "sem_", "mtx_", "cnd_", "thrd_" };

	for (size_t i = 0; i < COUNT_OF(lock_prefixes) && !control.wraps_locks; i++) {
		if (text_after(redirect->name, lock_prefixes[i]))
			return text_equals(redirect->name, "pthread_cancel");
	}
	return true;
}

static void lead_to_wrapper(uintptr_t *slot, const char *name)
{
	for (const struct redirect *each = redirects; each < redirects + redirect_count; each++) {
		if (*slot == each->original && text_equals(name, each->name) && is_wanted(each))
			write_word(slot, each->wrapper);
	}
}

static void lead_to_original(uintptr_t *slot, const char *name)
{
	(void)name;
	for (const struct redirect *each = redirects; each < redirects + redirect_count; each++) {
		if (*slot == each->wrapper && !serves_unwinders(each))
			write_word(slot, each->original);
	}
}

void interposition_begin(void)
{
	if (!redirect_count)
		find_redirects();
	for (const struct redirect *each = redirects; each < redirects + redirect_count; each++) {
		if (is_wanted(each))
			write_word(&each->symbol->st_value, each->wrapper - each->bias);
	}
	for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next)
		visit_slots(module, lead_to_wrapper);
}

/* A thread may stay in libmcount for long, and be unwound by code that is not even loaded yet. */
void interposition_end(void)
{
	for (const struct redirect *each = redirects; each < redirects + redirect_count; each++) {
		if (!serves_unwinders(each))
			write_word(&each->symbol->st_value, each->original - each->bias);
	}
	for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next)
		visit_slots(module, lead_to_original);
}
