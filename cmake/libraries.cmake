# Finds the libraries, each with its least version. That is the first with the functions that heaptally calls, except
# for elfutils, where it is the oldest that has been tried. docs/install.md repeats the figures.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Each becomes the target PkgConfig::NAME. Old releases of inih state no version.
foreach(module inih jansson>=2.7 libdw>=0.183 libelf>=0.183 liblzma>=5.0 libxxhash>=0.8.0 libzstd>=1.4.0
		ncursesw>=6.0 sqlite3>=3.25 zlib)
	string(REGEX REPLACE ">=.*" "" name ${module})
	pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${module})
endforeach()

# Debian 11 has no pkg-config file for either, and any version will do.
find_library(DEFLATE_LIBRARY deflate REQUIRED)
find_path(DEFLATE_INCLUDE_DIR libdeflate.h REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)

# Only the headers of these two are used: the libraries are loaded when they are needed.
pkg_check_modules(capstone REQUIRED capstone>=4.0)
find_path(CAPSTONE_INCLUDE_DIR capstone/capstone.h HINTS ${capstone_INCLUDEDIR} ${capstone_PREFIX}/include REQUIRED)
pkg_check_modules(libmicrohttpd REQUIRED libmicrohttpd>=0.9.53)
