add_room(account USES profile)

# Pairs of fields are stored singly and would be loaded as one vector, which stalls the processor.
target_compile_options(account PRIVATE -fno-tree-slp-vectorize)
