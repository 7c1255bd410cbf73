/* Included first, with -mavx2, it makes the kernel take its AVX-512 path, emulated by SIMDe. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#define __AVX512BW__ 1
