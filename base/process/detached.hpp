#pragma once

#include <future>
#include <system_error>
#include <thread>

namespace hostprobe {

// For a read that may never return: nothing joins its thread, so the work must own all that it uses. The future is not
// valid if the system has no thread to spare.
template <typename Work>
auto start_detached(Work work) -> std::future<decltype(work())> {
    std::packaged_task<decltype(work())()> task(std::move(work));
    auto result = task.get_future();
    try {
        std::thread(std::move(task)).detach();
    } catch (const std::system_error&) {
        return {};
    }
    return result;
}

}  // namespace hostprobe
