#include "cmds/options/nameless.h"

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/profile/count.h"

/* One part in this many, of the calls or of the time, is worth a notice. */
#define NOTABLE_PART 4

static void add_work(struct work *sum, struct work work)
{
	count_add(&sum->calls, work.calls);
	count_add(&sum->self_ns, work.self_ns);
}

void nameless_share_add(struct nameless_share *share, const char *module, struct work work)
{
	add_work(&share->all, work);
	/* Code in no file, such as "[unknown]", has no symbols to be had. */
	if (!module || *module == '[')
		return;
	add_work(&share->nameless, work);
	if ((COMPARE(work.self_ns, share->hottest.self_ns) ?:
		     COMPARE(work.calls, share->hottest.calls)) > 0) {
		share->hottest = work;
		share->module = module;
	}
}

static void advise(const char *which, const char *module)
{
	static bool has_advised;

	if (!has_advised)
		log_notice("%s functions of %s have no names; give --with-syms a directory with an "
			   "unstripped copy, or record again with its debug symbols installed or "
			   "DEBUGINFOD_URLS set",
			   which, text_base_name(module));
	has_advised = true;
}

void nameless_share_advise(const struct nameless_share *share)
{
	if (share->nameless.calls > share->all.calls / NOTABLE_PART ||
	    share->nameless.self_ns > share->all.self_ns / NOTABLE_PART)
		advise("the hottest", share->module);
}

void nameless_module_advise(const char *module)
{
	if (module && *module)
		advise("the traced", module);
}
