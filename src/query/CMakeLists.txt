add_room(query USES profile m)
