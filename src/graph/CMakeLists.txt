add_room(graph USES wire stop measure symbols)
