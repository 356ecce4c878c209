/* core.c: allocation that does not return failure. */
#include "base/core.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void *checked(void *memory, size_t size) {
    if (memory) return memory;
    fprintf(stderr, "ERROR:  out of memory, asking for %zu more bytes\n", size);
    _exit(1);
}

void *mem_alloc(size_t size) { return checked(malloc(MAX(size, 1)), size); }
void *mem_zalloc(size_t size) { return checked(calloc(1, MAX(size, 1)), size); }
void *mem_resize(void *old, size_t size) { return checked(realloc(old, MAX(size, 1)), size); }

void *mem_map(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return checked(memory == MAP_FAILED ? NULL : memory, size);
}

void mem_trim(void) { malloc_trim(0); }
