add_room(profile USES base PACKAGES libzstd)
