add_room(symbols USES profile ${DEFLATE_LIBRARY} ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS} PACKAGES libdw libelf liblzma libzstd)
target_include_directories(symbols SYSTEM PRIVATE ${DEFLATE_INCLUDE_DIR} ${IBERTY_INCLUDE_DIR})
