# Compiles and links in parallel, partly through a second make that shares the job server.
parts := $(foreach i,1 2 3 4 5 6,part$i.o)

all: whole
	@./whole

whole: main.o parts.a
	@$(CC) $^ -o $@

parts.a:
	@$(MAKE) --no-print-directory -f $(firstword $(MAKEFILE_LIST)) $(parts)
	@$(AR) rcD $@ $(parts)

part%.o:
	@echo 'int part$*(void) { return $*; }' | $(CC) -O1 -pipe -x c -c - -o $@

main.o:
	@echo 'int part2(), part5(), printf(const char *, ...); int main() { printf("%d", part2() * part5()); }' | \
		$(CC) -x c -c - -o $@
