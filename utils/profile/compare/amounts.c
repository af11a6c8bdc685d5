#include "utils/profile/compare/amounts.h"

#include <math.h>

#include "utils/base/printer.h"

struct unit_text amount_text(enum metric metric, double amount)
{
	double size = round(fabs(amount));
	uint64_t whole = size < 0x1p64 ? (uint64_t)size : UINT64_MAX;
	struct number_text time = duration_text(whole, false);
	struct unit_text text = count_text(whole);

	if (metric == METRIC_TIME && whole)
		snprintf(text.text, sizeof(text.text), "%s", time.text + strspn(time.text, " "));
	return text;
}

struct unit_text change_text(enum metric metric, double change)
{
	struct unit_text text;

	snprintf(text.text, sizeof(text.text), "%c%.30s", change < 0 ? '-' : '+',
		 amount_text(metric, change).text);
	return text;
}

struct unit_text percent_text(double change, double whole)
{
	struct unit_text text = { "new" };

	if (whole != 0 || change == 0)
		snprintf(text.text, sizeof(text.text), "%+.2f%%",
			 change == 0 ? 0 : 100 * change / whole);
	return text;
}
