/* Says where calls came from, by looking into the traced files if they are still there. */
#pragma once

#include "utils/trace/catalog.h"

/* For one thread at a time. The catalog may grow meanwhile. */
struct call_sites;

struct call_sites *call_sites_new(const struct catalog *catalog);
void call_sites_free(struct call_sites *sites);

/* The best known of "file.c:12", "caller+0x1f" and "module+0x1234". It lasts as long as `sites`. */
const char *call_sites_describe(struct call_sites *sites, uint32_t arc);
