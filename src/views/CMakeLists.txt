add_room(views USES query PACKAGES ncursesw)
