add_room(wire)
