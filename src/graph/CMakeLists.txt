add_room(graph USES wire stop account symbols)
