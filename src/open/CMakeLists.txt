add_room(open USES query symbols PACKAGES jansson libzstd zlib)
