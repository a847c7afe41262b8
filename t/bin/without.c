/* without WHAT PROGRAM ...: runs a program on a system that lacks something.
 *
 *     io_uring      io_uring_setup() fails, as under Docker's default profile
 *     attributes    none can be set, as on some network file systems
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXIT_SKIP 77

int main(int argc, char **argv)
{
    const bool is_io_uring = argc > 1 && strcmp(argv[1], "io_uring") == 0;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, is_io_uring ? SYS_io_uring_setup : SYS_setxattr, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (is_io_uring ? EPERM : EOPNOTSUPP)),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        return EXIT_SKIP;
    if (argc > 2)
        execv(argv[2], argv + 2);
    return EXIT_FAILURE;
}
