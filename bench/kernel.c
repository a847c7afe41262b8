/* Prints the JSON kernel that weir would choose here, or "none" if WEIR_KERNEL cannot be met. */
#include "pipeline/format/format.h"

#include <stdio.h>

int main(void)
{
    return puts(format_kernel_name()) == EOF;
}
