add_compat_library(malt-controler controler.c)
set_target_properties(malt-controler PROPERTIES SOVERSION 1)
add_compat_header(malt.h malt/malt.h)
add_compat_agent(libmalt.so)
