// Holds memory that C allocated for a Go function.
package main

// #include <stdlib.h>
// #include <string.h>
// void *make_table(void) { return memset(malloc(50 << 20), 1, 50 << 20); }
import "C"

func main() { C.make_table() }
