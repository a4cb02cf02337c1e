add_room(launch USES wire base PACKAGES libdw)
