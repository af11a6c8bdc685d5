/* A build, with all that an export needs to know about its code. */
#pragma once

#include "arch/cfg.h"
#include "utils/elf/llvm/address_map.h"
#include "utils/elf/llvm/bat.h"
#include "utils/profile/build.h"

struct binary {
	const char *path;
	struct build *build;
	struct elf_dynamic *dynamic;
	struct elf_frames *frames;
	struct module_code code;
	struct cfg_builder *graphs;
	plt_entry_vec plt; /* by address */
	struct bat *bat; /* NULL unless BOLT wrote it with -enable-bat */
	mapped_block_vec mapped_blocks; /* empty unless asked for with binary_load_address_map() */
};

/* Takes the build, also when it fails. */
struct error *binary_new(struct build *build, struct binary **out);
void binary_free(struct binary *binary);
DEFINE_AUTO(binary_free, struct binary *)

struct error *binary_load_address_map(struct binary *binary);

bool binary_is_bolted(const struct binary *binary);

/* The file that holds its DWARF, if any does. */
const struct elf_file *binary_debug_file(struct binary *binary);

/* The name of the function that the PLT entry at `address` leads to, or NULL if none is there. */
const char *binary_plt_name(const struct binary *binary, uint64_t address);

/* The name of the import that a call or jump reaches, through the PLT or the GOT; or NULL. */
const char *binary_import_name(const struct binary *binary,
			       const struct control_instruction *instruction);

/* The function's graph, also cut at `starts` and where the BAT note or address map has blocks. */
void binary_build_graph(const struct binary *binary, const struct elf_function *function,
			u64_vec *starts, struct cfg *cfg);
