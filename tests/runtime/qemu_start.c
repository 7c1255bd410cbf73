/* Start-up code for qemu's boards: runs the harness of an image that qemu has loaded beside it,
 * and prints the results by semihosting. The upper-case names come from the command line. */
#include <stdint.h>

enum { WRITE_CHARACTER = 0x03, EXIT = 0x18, NORMALLY = 0x20026 };

static void semihost(uintptr_t operation, uintptr_t argument)
{
#ifdef __arm__
    register uintptr_t first __asm__("r0") = operation, second __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(first) : "r"(second) : "memory");
#else
    register uintptr_t first __asm__("a0") = operation, second __asm__("a1") = argument;
    __asm__ volatile(".balign 16\n.option push\n.option norvc\n"
                     "slli zero, zero, 0x1f\nebreak\nsrai zero, zero, 7\n.option pop"
                     : "+r"(first) : "r"(second) : "memory");
#endif
}

void reset(void)
{
    int32_t results[COUNT];

#ifdef __ARM_FP
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* CPACR: turn the FPU on */
#endif
    ((void (*)(uintptr_t, void *, unsigned))HARNESS)(ROWS, results, COUNT);
    for (unsigned i = 0; i < sizeof results; i++) {
        semihost(WRITE_CHARACTER, (uintptr_t)results + i);
    }
    semihost(EXIT, NORMALLY);
}

#ifdef __arm__
__attribute__((section(".text.start"))) const void *const start[] = {(void *)0x20004000, reset};
#else
__attribute__((naked, section(".text.start"))) void start(void)
{
    __asm__("li sp, 0x86000000\nj reset");
}
#endif
