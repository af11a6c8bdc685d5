/*
 * Stands in for the Capstone functions that we call, and loads the library at the first cs_open().
 * Its 80,000 relocations would be half the start-up of the commands that decode no instruction.
 */
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <pthread.h>

#include "arch/arch.h"
#include "utils/base/log.h"

#define QUOTED(number) #number
#define LIBRARY_OF_VERSION(major) "libcapstone.so." QUOTED(major)

/* clang-format off */
#define FOR_EACH_FUNCTION(DO) \
	DO(cs_open) DO(cs_close) DO(cs_option) DO(cs_malloc) DO(cs_free) DO(cs_disasm_iter) \
	DO(cs_insn_group) DO(cs_regs_access)
/* clang-format on */
#define DECLARE(name) static __typeof__(name) *real_##name;
#define LOOK_UP(name) real_##name = (__typeof__(name) *)dlsym(library, #name);

FOR_EACH_FUNCTION(DECLARE)

static void load(void)
{
	void *library = dlopen(LIBRARY_OF_VERSION(CS_API_MAJOR), RTLD_LAZY);

	if (!library) {
		log_warning("cannot decode instructions: %s; install Capstone", dlerror());
		return;
	}
	FOR_EACH_FUNCTION(LOOK_UP)
}

void arch_load_decoder(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
}

cs_err cs_open(cs_arch arch, cs_mode mode, csh *handle)
{
	arch_load_decoder();
	return real_cs_open ? real_cs_open(arch, mode, handle) : CS_ERR_VERSION;
}

cs_err cs_close(csh *handle)
{
	return *handle ? real_cs_close(handle) : CS_ERR_CSH;
}

cs_err cs_option(csh handle, cs_opt_type type, size_t value)
{
	return real_cs_option(handle, type, value);
}

cs_insn *cs_malloc(csh handle)
{
	return real_cs_malloc(handle);
}

void cs_free(cs_insn *insn, size_t count)
{
	real_cs_free(insn, count);
}

bool cs_disasm_iter(csh handle, const uint8_t **code, size_t *size, uint64_t *address,
		    cs_insn *insn)
{
	return real_cs_disasm_iter(handle, code, size, address, insn);
}

bool cs_insn_group(csh handle, const cs_insn *insn, unsigned int group_id)
{
	return real_cs_insn_group(handle, insn, group_id);
}

cs_err cs_regs_access(csh handle, const cs_insn *insn, cs_regs regs_read, uint8_t *regs_read_count,
		      cs_regs regs_write, uint8_t *regs_write_count)
{
	return real_cs_regs_access(handle, insn, regs_read, regs_read_count, regs_write,
				   regs_write_count);
}
