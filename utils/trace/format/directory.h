/* The directory that holds a trace, and telling what sort it is. */
#pragma once

#include <fcntl.h>

#include "utils/base/memory.h"

#define OPEN_DIRECTORY (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
/* Not blocking, in case something that is no file has taken the name. */
#define OPEN_TO_READ (O_RDONLY | O_NONBLOCK | O_CLOEXEC)

#define UFTRACE_INFO_FILE "info"
#define UFTRACE_MAGIC "Ftrace!"

enum directory_kind { DIRECTORY_OTHER, DIRECTORY_TRACE, DIRECTORY_UFTRACE };

/* Judges by the first bytes of the file that each sort of trace begins with. */
enum directory_kind directory_kind(int directory);
enum directory_kind directory_kind_at(const char *path);
/* Whether a recorder is writing the trace whose meta file this is. */
bool meta_is_being_written(int meta);

/* The caller frees it. */
char *section_file_name(size_t index);
