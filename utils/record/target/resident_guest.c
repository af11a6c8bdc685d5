#include "utils/record/target/resident_guest.h"

#include <libgen.h>

#include "utils/record/target/guest_image.h"

/* It holds the build id and the exported symbols. */
#define COMPARED_SIZE 1024

struct error *guest_files_open(const char *library, struct guest_files *files)
{
	AUTO_FREE char *path = realpath(library, NULL) ?: copy_string(library);
	const char *directory = dirname(path);
	AUTO_FREE char *plain = format_string("%s/libmcount-" TRACER_ARCH ".so", directory);
	AUTO_FREE char *full = format_string("%s/libmcount-" TRACER_ARCH "-locks.so", directory);

	TRY(elf_file_open(plain, &files->plain));
	error_free(elf_file_open(full, &files->full));
	return files->full ? NULL : elf_file_open(plain, &files->full);
}

void guest_files_close(struct guest_files *files)
{
	elf_file_close(files->plain);
	elf_file_close(files->full);
}

/* The process has ended or run another program since its mappings were read. */
static struct error *has_vanished(void)
{
	return error_with_code(EAGAIN, error_new("its memory cannot be read; try again"));
}

struct error *resident_guest_find(pid_t tid, const struct mappings *mappings,
				  const struct guest_files *files, struct resident_guest *out)
{
	uint8_t start[COMPARED_SIZE];

	*out = (struct resident_guest){ .bias = guest_image_find(mappings) };
	if (!out->bias)
		return NULL;
	out->came_late = strstr(mapping_at(mappings, out->bias)->path, "/memfd:");
	if (!PROC_READ(tid, out->bias, &start))
		return has_vanished();
	out->file = !memcmp(start, files->full->bytes, sizeof(start))  ? files->full :
		    !memcmp(start, files->plain->bytes, sizeof(start)) ? files->plain :
									 NULL;
	if (!out->file)
		return error_new("it still has the libmcount of another build of tracer; "
				 "use that build, or restart the process");
	uint64_t points = out->bias + guest_image_symbol(out->file, CONTROL_SYMBOL);

	return PROC_READ(tid, points, &out->points) ? NULL : has_vanished();
}
