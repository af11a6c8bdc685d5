#include "libmcount/lookup.h"

#include "libmcount/surroundings.h"

enum { VERSION_IS_HIDDEN = 0x8000 };

struct symbol_table {
	ElfW(Sym) *symbols;
	const char *names;
	const ElfW(Half) *versions;
};

static struct pin {
	const ElfW(Sym) *symbol;
	uintptr_t value;
} pins[LOOKUP_PIN_LIMIT];
static size_t pin_count;
static struct link_map late_self;

uintptr_t lookup_dynamic_value(const struct link_map *module, long tag)
{
	for (const ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	}
	return 0;
}

void *lookup_dynamic_pointer(const struct link_map *module, long tag)
{
	uintptr_t address = lookup_dynamic_value(module, tag);

	/* The loader relocates these in place, except where they are read-only. */
	return (void *)(address && address < module->l_addr ? address + module->l_addr : address);
}

static bool defines(const struct symbol_table *table, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = &table->symbols[index];

	return symbol->st_shndx != SHN_UNDEF && symbol->st_value &&
	       !(table->versions && (table->versions[index] & VERSION_IS_HIDDEN)) &&
	       text_equals(table->names + symbol->st_name, name);
}

static uint32_t find_by_gnu_hash(const struct symbol_table *table, const uint32_t *header,
				 const char *name)
{
	uint32_t bucket_count = header[0], first_hashed = header[1], bloom_words = header[2];
	const uint32_t *buckets = (const uint32_t *)((const uintptr_t *)&header[4] + bloom_words);
	const uint32_t *chains = buckets + bucket_count;
	uint32_t hash = 5381;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
		if (defines(table, index, name))
			return index;
		if (chains[index - first_hashed] & 1)
			break;
	}
	return 0;
}

/* The old kind of hash table is rare enough to serve only as a count of the symbols. */
static uint32_t find_by_scanning(const struct symbol_table *table, const uint32_t *header,
				 const char *name)
{
	uint32_t index = header ? header[1] : 0;

	while (index && !defines(table, --index, name))
		;
	return index;
}

ElfW(Sym) *lookup_symbol(const struct link_map *module, const char *name)
{
	const struct symbol_table table = {
		lookup_dynamic_pointer(module, DT_SYMTAB),
		lookup_dynamic_pointer(module, DT_STRTAB),
		lookup_dynamic_pointer(module, DT_VERSYM),
	};
	const uint32_t *gnu_hash = lookup_dynamic_pointer(module, DT_GNU_HASH);
	uint32_t index =
		gnu_hash ? find_by_gnu_hash(&table, gnu_hash, name) :
			   find_by_scanning(&table, lookup_dynamic_pointer(module, DT_HASH), name);

	return index ? &table.symbols[index] : NULL;
}

void lookup_pin(const ElfW(Sym) *symbol)
{
	pins[pin_count++] = (struct pin){ symbol, symbol->st_value };
}

static void *address_in(const struct link_map *module, const char *name)
{
	const ElfW(Sym) *symbol = lookup_symbol(module, name);

	for (const struct pin *pin = pins; pin < pins + pin_count; pin++) {
		if (pin->symbol == symbol)
			return (void *)(module->l_addr + pin->value);
	}
	return symbol ? (void *)(module->l_addr + symbol->st_value) : NULL;
}

static const struct link_map *first_module(void)
{
	return &_r_debug ? _r_debug.r_map : _dl_debug_addr->r_map;
}

void *lookup_in_libc(const char *name)
{
	if (is_static_program())
		return static_function(name);
	for (const struct link_map *module = first_module(); module; module = module->l_next) {
		void *address =
			text_contains(module->l_name, lookup_has_glibc() ? "libc.so." : "ld-musl") ?
				address_in(module, name) :
				NULL;

		if (address)
			return address;
	}
	return NULL;
}

void *lookup_in_vdso(const char *name)
{
	const ElfW(Phdr) *headers =
		vdso ? (const void *)((const char *)vdso + vdso->e_phoff) : NULL;
	struct link_map module = { 0 };

	for (size_t i = 0; vdso && i < vdso->e_phnum; i++) {
		uintptr_t place = (uintptr_t)vdso + headers[i].p_offset;

		if (headers[i].p_type != PT_DYNAMIC)
			continue;
		module.l_ld = (void *)place;
		/* The kernel's is linked at 0, and qemu's for the place where it lies. */
		module.l_addr = place - headers[i].p_vaddr;
	}
	return address_in(&module, name);
}

void *lookup_own(const char *name)
{
	return address_in(lookup_own_module(), name);
}

void lookup_stand_before(const struct link_map *program)
{
	late_self = (struct link_map){ (uintptr_t)&own_header, own_path, _DYNAMIC,
				       (struct link_map *)program, NULL };
}

const struct r_debug *lookup_loader(void)
{
	return lookup_has_glibc() ? (const void *)lookup_dynamic_value(_r_debug.r_map, DT_DEBUG) :
				    NULL;
}

const struct link_map *lookup_own_module(void)
{
	static const struct link_map alone = { (uintptr_t)&own_header, static_program.library_path,
					       .l_ld = _DYNAMIC };
	const struct link_map *module = is_static_program() ? &alone :
					late_self.l_ld	    ? &late_self :
							      first_module();

	while (module->l_ld != _DYNAMIC)
		module = module->l_next;
	return module;
}

const struct r_debug *lookup_next_namespace(const struct r_debug *namespace)
{
	/* From version 2, which glibc 2.35 brought, a pointer to the next follows each. */
	const int chained_version = 2;

	if (namespace)
		return *(const struct r_debug *const *)(namespace + 1);
	namespace = lookup_loader();
	return namespace && namespace->r_version >= chained_version ?
		       *(const struct r_debug *const *)(namespace + 1) :
		       NULL;
}

void *lookup_next(void **cache, const char *name)
{
	void *address = __atomic_load_n(cache, __ATOMIC_RELAXED);

	if (address)
		return address;
	const struct link_map *module = lookup_own_module();

	address = static_function(name);
	/* The search ends at libc, before any module that another thread could be unloading. */
	while (!address && (module = module->l_next))
		address = address_in(module, name);
	__atomic_store_n(cache, address, __ATOMIC_RELAXED);
	return address;
}
