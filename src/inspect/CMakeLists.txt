add_room(inspect USES measure graph launch symbols PACKAGES liblzma libzstd)
