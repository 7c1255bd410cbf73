/* The least work that any exact predictor must do. */
#include <stddef.h>
#include <stdint.h>

/* Reads every byte once. */
uint64_t read_all(const uint64_t *words, size_t count)
{
    uint64_t total = 0;
    for (size_t k = 0; k < count; k++) {
        total += words[k];
    }
    return total;
}

/* Adds one double for each tree to each of eight rows' sums, over and over. The leaves are known
 * and the tables are in the nearest cache, so nothing but the look-ups and additions takes time. */
double add_all(const volatile double *values, const uint8_t *leaves, size_t trees, size_t rows)
{
    double total = 0;
    for (size_t first = 0; first < rows; first += 8) {
        double sums[8] = {0};
        for (size_t tree = 0; tree < trees; tree++) {
#pragma GCC unroll 8
            for (size_t row = 0; row < 8; row++) {
                sums[row] += values[leaves[8 * tree + row]];
            }
        }
#pragma GCC unroll 8
        for (size_t row = 0; row < 8; row++) {
            *(volatile double *)&total = sums[row];
        }
    }
    return total;
}

/* Reads `count` lines of 64 bytes, a multiple of four, at places that are known beforehand. */
uint64_t read_lines(const char *table, const uint32_t *places, size_t count)
{
    typedef uint64_t half_line __attribute__((vector_size(32), may_alias));
    half_line found[8] = {{0}};
    uint64_t total = 0;
    for (size_t first = 0; first < count; first += 4) {
#pragma GCC unroll 8
        for (size_t k = 0; k < 8; k++) {
            found[k] |= ((const half_line *)&table[places[first + k / 2]])[k % 2];
        }
    }
    for (size_t k = 0; k < 32; k++) {
        total |= found[k / 4][k % 4];
    }
    return total;
}
