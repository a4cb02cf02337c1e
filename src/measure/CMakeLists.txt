add_room(measure USES wire account PACKAGES libelf)
