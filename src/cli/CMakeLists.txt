# Everything but main() is a library, so that unit tests can link it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(cli STATIC ${sources})
target_compile_definitions(cli PRIVATE HEAPTALLY_VERSION="${PROJECT_VERSION}")
foreach(room compat inspect launch collect views query symbols profile base)
	if(TARGET ${room})
		target_link_libraries(cli PUBLIC ${room})
	endif()
endforeach()

add_executable(heaptally main.c)
target_link_libraries(heaptally PRIVATE cli)
install(TARGETS heaptally)
