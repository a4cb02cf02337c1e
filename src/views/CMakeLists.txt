add_room(views USES query)
