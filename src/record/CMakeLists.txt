add_room(record USES launch collect views)
target_compile_definitions(record PRIVATE HEAPTALLY_VERSION="${PROJECT_VERSION}")
