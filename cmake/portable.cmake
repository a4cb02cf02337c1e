# A toolchain file for the packages that run on any system with glibc 2.28 or later. It uses the compiler and the
# libraries that `tools/install-runtimes glibc-2.28 package` has installed from conda-forge.
if(DEFINED ENV{HEAPTALLY_CONDA})
	set(folder $ENV{HEAPTALLY_CONDA})
else()
	set(folder $ENV{HOME}/.cache/heaptally-dev)
endif()

set(CMAKE_C_COMPILER ${folder}/glibc-2.28/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-gcc)
set(HEAPTALLY_BUNDLE_FROM ${folder}/package)
list(PREPEND CMAKE_PREFIX_PATH ${HEAPTALLY_BUNDLE_FROM})
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${HEAPTALLY_BUNDLE_FROM}/lib)
# That folder's iconv.h hides the one of glibc.
set(CMAKE_C_STANDARD_LIBRARIES ${HEAPTALLY_BUNDLE_FROM}/lib/libiconv.so CACHE STRING "" FORCE)

get_property(is_trial GLOBAL PROPERTY IN_TRY_COMPILE)
if(is_trial)
	return()
endif()

# conda-forge has neither inih nor libiberty, so Debian's archives are linked in. The rest of /usr/include must
# stay out of sight, since it has the headers of a newer glibc.
set(debian /usr/lib/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu)
set(IBERTY_LIBRARY ${debian}/libiberty.a CACHE FILEPATH "")
set(IBERTY_INCLUDE_DIR /usr/include/libiberty CACHE PATH "")
set(inih ${CMAKE_BINARY_DIR}/inih)
file(COPY /usr/include/ini.h ${debian}/libinih.a DESTINATION ${inih})
file(WRITE ${inih}/inih.pc "Name: inih\nDescription: inih\nVersion: 0\nCflags: -I${inih}\nLibs: -L${inih} -linih\n")
set(ENV{PKG_CONFIG_LIBDIR} ${inih}:${HEAPTALLY_BUNDLE_FROM}/lib/pkgconfig)
