add_room(graph USES wire measure stop account symbols)
