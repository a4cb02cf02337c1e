// Goroutines that call C on many threads, a child, garbage and a fault that is recovered from.
package main

// #include <stdlib.h>
// __attribute__((noinline)) void site_c(void) { void *volatile block = malloc(1000); free(block); }
import "C"

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
)

func fault() {
	defer func() { fmt.Println(recover()) }()
	var none *int
	*none = 1
}

func main() {
	var group sync.WaitGroup
	kept := make([][]byte, 20)
	for i := range kept {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			for j := 0; j < 500; j++ {
				C.site_c()
				kept[i] = make([]byte, 10000)
			}
		}(i)
	}
	group.Wait()
	runtime.GC()
	fault()
	output, err := exec.Command("sh", "-c", "echo child").Output()
	fmt.Println(string(output), err)
	os.Exit(4)
}
