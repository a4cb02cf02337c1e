add_room(views USES open PACKAGES ncursesw sqlite3 zlib)
