/* Asks the three classifiers in generated/ about one biopsy:
 *
 *     second_opinion 8 10 10 8 7 10 9 7 1
 *
 * The nine scores run from 1 to 10, in the order of the headers. With no arguments, it runs the
 * classifiers' self-tests. */
#include <stdio.h>
#include <stdlib.h>

#include "cart.h"
#include "chaid.h"
#include "exhaustive_chaid.h"

static void report(const char *method, int is_malignant, double probability)
{
    printf("%s: %s (%.0f%% malignant)\n", method, is_malignant ? "malignant" : "benign",
        100 * probability);
}

int main(int argc, char **argv)
{
    cart_value x[CART_FEATURE_COUNT];
    cart_score p[CART_CLASS_COUNT];
    if (argc == 1) {
        const int failed = cart_self_test() || chaid_self_test() || exhaustive_chaid_self_test();
        puts(failed ? "A self-test failed." : "The self-tests passed.");
        return failed;
    }
    if (argc != 1 + CART_FEATURE_COUNT) {
        fprintf(stderr, "Give %d scores.\n", CART_FEATURE_COUNT);
        return 2;
    }
    for (int i = 0; i < CART_FEATURE_COUNT; i++) {
        char *end;
        x[i] = strtof(argv[i + 1], &end);
        if (end == argv[i + 1] || *end != '\0') {
            fprintf(stderr, "%s is not a number; write nan for a missing score.\n", argv[i + 1]);
            return 2;
        }
    }
    cart_predict_proba(x, p);
    report("CART", cart_predict(x) == CART_CLASS_MALIGNANT, p[CART_CLASS_MALIGNANT]);
    chaid_predict_proba(x, p);
    report("CHAID", chaid_predict(x) == CHAID_CLASS_MALIGNANT, p[CHAID_CLASS_MALIGNANT]);
    exhaustive_chaid_predict_proba(x, p);
    report("Exhaustive CHAID", exhaustive_chaid_predict(x) == EXHAUSTIVE_CHAID_CLASS_MALIGNANT,
        p[EXHAUSTIVE_CHAID_CLASS_MALIGNANT]);
    return 0;
}
