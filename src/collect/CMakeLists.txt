add_room(collect USES measure graph patch)

# Pairs of fields are stored singly and would be loaded as one vector, which stalls the processor.
target_compile_options(collect PRIVATE -fno-tree-slp-vectorize)
