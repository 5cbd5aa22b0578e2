/* Preloaded into a process, adds the seconds in the file $TESTHUB_CLOCK to its wall clock alone. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    const char *path = getenv("TESTHUB_CLOCK");
    if (result == 0 && clock == CLOCK_REALTIME && path) {
        char offset[32] = {0};
        int file = open(path, O_RDONLY | O_CLOEXEC);
        if (file >= 0 && read(file, offset, sizeof offset - 1) > 0) time->tv_sec += atol(offset);
        if (file >= 0) close(file);
    }
    return result;
}
