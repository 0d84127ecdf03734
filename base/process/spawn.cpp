#include "base/process/spawn.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <thread>

namespace hostprobe {

pid_t spawn(const std::string& program, std::vector<std::string> arguments, const std::vector<int>& streams,
            bool own_group) {
    const auto refusal = [&](int error) {
        return std::system_error(error, std::generic_category(), "cannot start " + arguments.front());
    };
    const auto opened = [&](int descriptor) { return descriptor >= 0 ? Descriptor(descriptor) : throw refusal(errno); };
    std::vector<char*> words(arguments.size() + 1);
    std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });

    // The child writes its errno to this pipe, which closes once the program runs.
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw refusal(errno);
    const Descriptor errors(ends[0]);
    const int count = static_cast<int>(streams.size());
    // Copies above the child's own numbers cannot be overwritten while those are being set.
    const auto copy_of = [&](int descriptor) { return opened(::fcntl(descriptor, F_DUPFD_CLOEXEC, count + 1)); };
    auto error_copy = copy_of(Descriptor(ends[1]).get());
    const auto nothing = opened(::open("/dev/null", O_RDWR | O_CLOEXEC));
    std::vector<Descriptor> copies;
    copies.reserve(streams.size());
    for (const int stream : streams) copies.push_back(copy_of(stream == no_stream ? nothing.get() : stream));

    // posix_spawn() cannot tie the child's life to ours. Other threads may hold locks, so the child allocates nothing.
    const pid_t child = fork_tied_child();
    int error = 0;
    if (child == 0) {
        if (own_group) ::setpgid(0, 0);
        for (int number = 0; number < count; ++number) ::dup2(copies[number].get(), number);
        ::dup3(error_copy.get(), count, O_CLOEXEC);
        ::closefrom(count + 1);
        ::execvp(program.c_str(), words.data());
        error = errno;
        ::_exit(::write(count, &error, sizeof error) < 0 ? 2 : 1);
    }
    error_copy = Descriptor();
    if (TEMP_FAILURE_RETRY(::read(errors.get(), &error, sizeof error)) <= 0) return child;
    ::waitpid(child, nullptr, 0);
    throw refusal(error);
}

std::optional<int> await_exit(pid_t child, Clock::time_point deadline) {
    const auto start = Clock::now();
    int status = 0;
    while (::waitpid(child, &status, WNOHANG) == 0) {
        const auto now = Clock::now();
        if (now >= deadline) return std::nullopt;
        // A short wait is part of a check's time, and a long one should cost little CPU.
        std::this_thread::sleep_for(std::clamp<Seconds>((now - start) / 100, Seconds(0.0002), Seconds(0.01)));
    }
    return status;
}

Descriptor scratch_file() {
    Descriptor file(::memfd_create("output", MFD_CLOEXEC));
    if (file.get() < 0) throw std::system_error(errno, std::generic_category(), "memfd_create");
    return file;
}

std::string content_of(const Descriptor& file) {
    constexpr off_t limit_bytes = 16 << 20;
    std::string text(std::clamp<off_t>(::lseek(file.get(), 0, SEEK_END), 0, limit_bytes), '\0');
    text.resize(std::max<ssize_t>(::pread(file.get(), text.data(), text.size(), 0), 0));
    return text;
}

}  // namespace hostprobe
