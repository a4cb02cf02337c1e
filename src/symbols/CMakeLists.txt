find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)

add_room(symbols USES profile ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS} PACKAGES libdw libelf libdeflate liblzma libzstd)
target_include_directories(symbols SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
