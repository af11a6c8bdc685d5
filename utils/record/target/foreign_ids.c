#include "utils/record/target/foreign_ids.h"

#include "utils/base/text.h"
#include "utils/record/target/proc.h"

static uint64_t key_of(uint32_t namespace, long id)
{
	return map_pair(namespace, (uint32_t)id);
}

/* Negative if it is gone, or in another namespace. */
static long id_in(uint32_t namespace, pid_t tid)
{
	return proc_pid_namespace(tid) == namespace ? proc_status(tid, "NSpid") : -1;
}

static pid_t recall(const struct foreign_ids *ids, uint32_t namespace, int32_t id)
{
	const uint64_t *known = map_find(&ids->ours, key_of(namespace, id));

	return known ? (pid_t)*known : 0;
}

/* Looks among the threads of `process`, or for 0 among the processes. Gives 0 if it finds none. */
static pid_t find(struct foreign_ids *ids, uint32_t namespace, int32_t id, pid_t process)
{
	AUTO_VEC u32_vec candidates = { 0 };
	pid_t known = recall(ids, namespace, id);

	if (known && id_in(namespace, known) == id)
		return known;
	if (process)
		proc_threads(process, &candidates);
	else
		proc_list("/proc", &candidates);
	/* The newest come last. */
	for (long theirs = -1; theirs != id && candidates.count;) {
		uint32_t candidate = VEC_POP(&candidates);

		theirs = id_in(namespace, (pid_t)candidate);
		if (theirs > 0)
			*map_at(&ids->ours, key_of(namespace, theirs)) = candidate;
	}
	return recall(ids, namespace, id);
}

void foreign_ids_translate(struct foreign_ids *ids, struct ring_owner *owner)
{
	uint32_t namespace = owner->foreign_namespace;
	pid_t pid = namespace > UNKNOWN_NAMESPACE ? find(ids, namespace, owner->pid, 0) : 0;

	if (!pid)
		return;
	pid_t tid = find(ids, namespace, owner->tid, pid);

	owner->pid = pid;
	owner->parent_pid = recall(ids, namespace, owner->parent_pid);
	if (tid) {
		owner->tid = tid;
		owner->foreign_namespace = 0;
	}
}

void foreign_ids_free(struct foreign_ids *ids)
{
	map_free(&ids->ours);
}
