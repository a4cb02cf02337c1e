add_room(base USES Threads::Threads m PACKAGES inih libxxhash)
