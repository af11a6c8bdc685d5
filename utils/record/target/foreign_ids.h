/* Finds the ids that the recorder and the kernel's logs use for threads in other pid namespaces. */
#pragma once

#include "utils/base/map.h"
#include "utils/protocol/ring.h"

/* Zeroed to begin with. */
struct foreign_ids {
	struct map ours; /* by a namespace and an id in it; it also has those that have ended */
};

/* Clears `foreign_namespace`, unless the thread ended before it was ever seen. */
void foreign_ids_translate(struct foreign_ids *ids, struct ring_owner *owner);
void foreign_ids_free(struct foreign_ids *ids);
