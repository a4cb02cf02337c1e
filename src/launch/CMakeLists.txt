add_room(launch USES wire base stop PACKAGES libdw)
