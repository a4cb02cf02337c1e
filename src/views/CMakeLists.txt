add_room(views USES open ${DEFLATE_LIBRARY} PACKAGES ncursesw sqlite3)
target_include_directories(views SYSTEM PRIVATE ${DEFLATE_INCLUDE_DIR})
