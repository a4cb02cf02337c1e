add_room(stop USES wire base)
