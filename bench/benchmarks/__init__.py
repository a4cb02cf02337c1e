"""Each file here is a benchmark: a docstring that states its method, and `run(bench: Bench) -> Table`."""
