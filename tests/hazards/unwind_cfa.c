// An unwinder's callback sees each caller's real stack pointer, as LuaJIT's personality routine needs.
// needs: sse2
// calls: caller=1 callee=1
#include "hazard.h"
#include <stdint.h>
#include <unwind.h>

void caller(void);
static uintptr_t caller_sp, seen_sp;

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *unused)
{
	(void)unused;
	if (_Unwind_GetRegionStart(context) == (uintptr_t)caller)
		seen_sp = _Unwind_GetCFA(context);
	return _URC_NO_REASON;
}

TRACED void callee(void)
{
	_Unwind_Backtrace(visit, NULL);
}

TRACED void caller(void)
{
	__asm__ volatile("mov %%rsp, %0" : "=m"(caller_sp));
	callee();
}

int main(void)
{
	caller();
	CHECK(seen_sp == caller_sp);
}
