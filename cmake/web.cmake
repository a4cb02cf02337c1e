# Builds the page of `heaptally view` from web/, and puts it in the room `views`.
option(HEAPTALLY_WEB "Build the web view, which needs Node.js unless web/built holds the page" ON)

target_include_directories(views SYSTEM PRIVATE ${libmicrohttpd_INCLUDE_DIRS} ${DEFLATE_INCLUDE_DIR})
target_link_libraries(views PUBLIC ${CMAKE_DL_LIBS} ${DEFLATE_LIBRARY})
if(NOT HEAPTALLY_WEB)
	return()
endif()

set(web ${PROJECT_SOURCE_DIR}/web)
if(EXISTS ${web}/built/app.js)
	set(page ${web}/built)
else()
	find_program(NODE node)
	find_program(NPM npm)
	if(NOT NODE OR NOT NPM)
		message(FATAL_ERROR "The web view needs Node.js 18 or later and npm. Install them, "
			"or build without it: cmake --preset default -DHEAPTALLY_WEB=OFF")
	endif()
	set(page ${PROJECT_BINARY_DIR}/web)
	file(MAKE_DIRECTORY ${page})
	# The linters and the browser's driver are left out; `./dev lint` puts them in web/node_modules.
	add_custom_command(OUTPUT ${page}/node_modules/.package-lock.json
		COMMAND ${CMAKE_COMMAND} -E copy ${web}/package.json ${web}/package-lock.json ${page}
		COMMAND ${NPM} ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
		DEPENDS ${web}/package-lock.json
		WORKING_DIRECTORY ${page}
		COMMENT "Fetching the web view's packages with npm"
		VERBATIM)
	file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/src/*)
	add_custom_command(OUTPUT ${page}/app.js ${page}/app.css
		COMMAND ${NODE} ${web}/bundle.js ${page}
		DEPENDS ${web_sources} ${web}/bundle.js ${page}/node_modules/.package-lock.json
		COMMENT "Bundling the web view"
		VERBATIM)
	add_custom_target(web DEPENDS ${page}/app.js ${page}/app.css)

	# The committed sources with the built page, which build without Node.js.
	set(package heaptally-${PROJECT_VERSION})
	add_custom_target(source_package
		COMMAND git archive --output=${PROJECT_BINARY_DIR}/${package}.tar.gz --prefix=${package}/web/built/
			--add-file=${page}/app.js --add-file=${page}/app.css --prefix=${package}/ HEAD
		WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
		VERBATIM)
	add_dependencies(source_package web)
	add_dependencies(views web)
endif()
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/views/http/page.c TARGET_DIRECTORY views PROPERTIES
	COMPILE_DEFINITIONS "WEB_FOLDER=\"${page}\""
	OBJECT_DEPENDS "${page}/app.js;${page}/app.css")
