/// The commands of MALT.
#include "compat/front_end.h"
#include "compat/malt/commands.h"

const struct front_end malt_front_ends[] = {
	{ "malt", malt_main },
	{ "malt-python", malt_python_main },
	{ "malt-webview", malt_webview_main },
	{ .name = "libmalt.so", .main = malt_preload_main, .is_hidden = true },
	{ 0 },
};
