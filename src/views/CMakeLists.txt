add_room(views USES query PACKAGES ncursesw sqlite3 zlib)
