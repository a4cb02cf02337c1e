add_room(patch USES wire base ${CMAKE_DL_LIBS} PACKAGES libdw libelf)

target_include_directories(patch SYSTEM PRIVATE ${CAPSTONE_INCLUDE_DIR})
