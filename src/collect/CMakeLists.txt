add_room(collect USES wire profile)
