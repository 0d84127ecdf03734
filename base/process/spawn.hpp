#pragma once

#include <sys/prctl.h>
#include <sys/types.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "base/files/descriptor.hpp"
#include "base/time.hpp"

namespace hostprobe {

// fork(), but the child is killed when the calling thread ends, however that ends. Throws std::system_error.
inline pid_t fork_tied_child() {
    const pid_t parent = ::getpid();
    const pid_t child = ::fork();
    if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
    if (child > 0) return child;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent) ::_exit(1);  // it ended before the signal was asked for
    return 0;
}

inline std::string own_program = "/proc/self/exe";  // the one that runs checks and workers
constexpr int no_stream = -1;

// Starts a program, found on PATH, with no shell. Its descriptor N is `streams[N]`, or /dev/null for `no_stream`, and
// it has no others. It is killed when the calling thread ends. Throws std::system_error.
pid_t spawn(const std::string& program, std::vector<std::string> arguments, const std::vector<int>& streams,
            bool own_group = false);

// Reaps the child and gives its wait status, if it ends by the deadline. It looks at least once.
std::optional<int> await_exit(pid_t child, Clock::time_point deadline);

// A file in memory for a child's output, which unlike a pipe never makes the child wait.
Descriptor scratch_file();
std::string content_of(const Descriptor& file);  // its first 16 MiB

}  // namespace hostprobe
