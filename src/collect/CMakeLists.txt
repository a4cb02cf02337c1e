add_room(collect USES wire stop account ${CMAKE_DL_LIBS} PACKAGES libdw libelf)

target_include_directories(collect SYSTEM PRIVATE ${CAPSTONE_INCLUDE_DIR})
# Pairs of fields are stored singly and would be loaded as one vector, which stalls the processor.
target_compile_options(collect PRIVATE -fno-tree-slp-vectorize)
