add_compat_library(malt-controler controler.c)
set_target_properties(malt-controler PROPERTIES SOVERSION 1)
add_compat_header(malt.h malt/malt.h)

# libmalt.so is the agent under another name, which tells its collector to read MALT's settings.
file(MAKE_DIRECTORY ${COMPAT_FOLDER}/lib ${CMAKE_CURRENT_BINARY_DIR}/links)
file(CREATE_LINK ../../lib/heaptally/libheaptally.so ${COMPAT_FOLDER}/lib/libmalt.so SYMBOLIC)
file(CREATE_LINK ../../libheaptally.so ${CMAKE_CURRENT_BINARY_DIR}/links/libmalt.so SYMBOLIC)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/links/ DESTINATION ${COMPAT_DESTINATION}/lib)
