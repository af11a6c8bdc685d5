// Starts XRay's flight recorder before main() and saves its buffers afterwards.
#include <cstdlib>
#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>

[[gnu::constructor, clang::xray_never_instrument]] static void start()
{
	const char *settings = "func_duration_threshold_us=0:buffer_size=1048576:buffer_max=64";

	if (__xray_log_select_mode("xray-fdr") != XRAY_REGISTRATION_OK ||
	    __xray_log_init_mode("xray-fdr", settings) != XRAY_LOG_INITIALIZED ||
	    __xray_patch() != SUCCESS)
		abort();
}

[[gnu::destructor, clang::xray_never_instrument]] static void finish()
{
	__xray_log_finalize();
	__xray_log_flushLog();
}
