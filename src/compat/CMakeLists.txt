# Other tools' command lines and files. Their names and libraries go to compat/{bin,lib,include} of the build
# folder, and are installed under lib/heaptally/compat, so that they never clash with the originals.
set(COMPAT_FOLDER ${PROJECT_BINARY_DIR}/compat)
set(COMPAT_DESTINATION lib/heaptally/compat)

# A folder named library/ holds code that programs link, and has a CMakeLists.txt of its own.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/compat/[a-z]+/library/[^/]+$")
add_library(compat STATIC ${sources})
target_link_libraries(compat PUBLIC record)
target_compile_definitions(compat PRIVATE HEAPTALLY_VERSION="${PROJECT_VERSION}")

# add_compat_library(NAME sources...) makes libNAME.so. add_compat_header(FILE NAME) offers FILE as <NAME>.
function(add_compat_library name)
	add_library(${name} SHARED ${ARGN})
	set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${COMPAT_FOLDER}/lib)
	install(TARGETS ${name} LIBRARY DESTINATION ${COMPAT_DESTINATION}/lib)
endfunction()

# add_compat_link(NAME TARGET [INSTALLED_TARGET]) makes lib/NAME a symbolic link.
function(add_compat_link name target)
	set(installed ${target} ${ARGN})
	list(GET installed -1 installed)
	get_filename_component(folder ${name} DIRECTORY)
	set(staging ${CMAKE_CURRENT_BINARY_DIR}/staged)
	file(MAKE_DIRECTORY ${COMPAT_FOLDER}/lib/${folder} ${staging}/${folder})
	file(CREATE_LINK ${target} ${COMPAT_FOLDER}/lib/${name} SYMBOLIC)
	file(CREATE_LINK ${installed} ${staging}/${name} SYMBOLIC)
	install(FILES ${staging}/${name} DESTINATION ${COMPAT_DESTINATION}/lib/${folder})
endfunction()

# The agent under another name, which tells its collector to read another tool's settings.
function(add_compat_agent name)
	add_compat_link(${name} ../../lib/heaptally/libheaptally.so ../../libheaptally.so)
endfunction()

function(add_compat_header file name)
	configure_file(${file} ${COMPAT_FOLDER}/include/${name} COPYONLY)
	get_filename_component(folder ${name} DIRECTORY)
	install(FILES ${COMPAT_FOLDER}/include/${name} DESTINATION ${COMPAT_DESTINATION}/include/${folder})
endfunction()

file(GLOB libraries CONFIGURE_DEPENDS */library/CMakeLists.txt)
foreach(library ${libraries})
	get_filename_component(folder ${library} DIRECTORY)
	add_subdirectory(${folder})
endforeach()

# One link to the program for each row of a tool's front_ends.c.
file(GLOB tables CONFIGURE_DEPENDS */front_ends.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tables})
file(RELATIVE_PATH installed_program ${CMAKE_INSTALL_PREFIX}/${COMPAT_DESTINATION}/bin
	${CMAKE_INSTALL_FULL_BINDIR}/heaptally)
file(MAKE_DIRECTORY ${COMPAT_FOLDER}/bin ${CMAKE_CURRENT_BINARY_DIR}/links)
foreach(table ${tables})
	file(STRINGS ${table} rows REGEX "^\t{ \"")
	foreach(row ${rows})
		string(REGEX REPLACE "^\t{ \"([^\"]+)\".*" "\\1" name "${row}")
		file(CREATE_LINK ../../bin/heaptally ${COMPAT_FOLDER}/bin/${name} SYMBOLIC)
		file(CREATE_LINK ${installed_program} ${CMAKE_CURRENT_BINARY_DIR}/links/${name} SYMBOLIC)
	endforeach()
endforeach()
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/links/ DESTINATION ${COMPAT_DESTINATION}/bin)
