/* Reads rows from standard input, and writes each path's answers to standard output.
 * Arguments: the count of rows, then the bytes in a row and in its four kinds of answer. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void treec_host_each(const void *, size_t, void *, void *, void *, void *);
size_t treec_host_workspace_size(void);
void treec_host_batch(const void *, size_t, int, ptrdiff_t, ptrdiff_t, void *, void *, void *,
    void *, void *);

int main(int argc, char **argv)
{
    const size_t count = strtoul(argv[1], NULL, 10), row_size = strtoul(argv[2], NULL, 10);
    void *rows = malloc(count * row_size), *out[4];
    size_t sizes[4];
    if (argc != 7 || fread(rows, row_size, count, stdin) != count) {
        return 2;
    }
    for (int path = 0; path <= HAS_BATCH; path++) {
        for (int k = 0; k < 4; k++) {
            sizes[k] = count * strtoul(argv[3 + k], NULL, 10);
            out[k] = sizes[k] ? memset(malloc(sizes[k]), 0xA5, sizes[k]) : NULL;
        }
        if (path == 0) {
            treec_host_each(rows, count, out[0], out[1], out[2], out[3]);
        }
#if HAS_BATCH
        if (path == 1) {
            const size_t size = treec_host_workspace_size() + 1; /* dirty, and not aligned */
            char *workspace = memset(malloc(size), 0xA5, size);
            treec_host_batch(rows, count, 0, SLOTS, 1, out[0], out[1], out[2], out[3], workspace + 1);
            free(workspace);
        }
#endif
        for (int k = 0; k < 4; k++) {
            if (out[k]) {
                fwrite(out[k], 1, sizes[k], stdout);
            }
            free(out[k]);
        }
    }
    free(rows);
    return 0;
}
