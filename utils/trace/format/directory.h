/* Makes room for a new trace without ever deleting anything but an older one. */
#pragma once

#include "utils/base/memory.h"

#define UFTRACE_INFO_FILE "info"
#define UFTRACE_MAGIC "Ftrace!"

enum directory_kind { DIRECTORY_OTHER, DIRECTORY_TRACE, DIRECTORY_UFTRACE };

/* Judges by the first bytes of the file that each sort of trace begins with. */
enum directory_kind directory_kind(int directory);
/* Whether a recorder is writing the trace whose meta file this is. */
bool meta_is_being_written(int meta);

/* Leaves `path` an empty directory, and opens it. A trace that was there becomes `path`.old. */
struct error *directory_prepare(const char *path, int *out);
