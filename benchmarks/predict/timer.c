/* Calls a predictor's own C function once for each row, with no Python between the calls. */
#include <stddef.h>

void call_treec(void (*each)(const void *, size_t, void *, void *, void *, void *), const char *rows,
    size_t count, size_t row_size)
{
    double probabilities[2];
    for (size_t row = 0; row < count; row++) {
        each(rows + row * row_size, 1, NULL, NULL, probabilities, NULL);
    }
}

void call_lleaves(void (*forest)(const void *, double *, int, int), const char *rows, size_t count,
    size_t row_size)
{
    double probability;
    for (size_t row = 0; row < count; row++) {
        forest(rows + row * row_size, &probability, 0, 1);
    }
}

/* Its rows are unions of a value and a mark for a missing one; these rows miss nothing. */
void call_tl2cgen(void (*predict)(const void *, int, void *), const char *rows, size_t count,
    size_t row_size)
{
    for (size_t row = 0; row < count; row++) {
        double probability = 0;
        predict(rows + row * row_size, 0, &probability);
    }
}
