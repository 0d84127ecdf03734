#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "model/loopback/driver_call.hpp"

namespace hostprobe {

using GpuContext = std::shared_ptr<void>;

// A context is slow to make, takes hundreds of MiB, and locks a job out of an exclusive GPU. Exporting a dma-buf
// needs a current one, so the first GPU to ask makes it and shares it with the rest.
class SharedGpuContext {
  public:
    // The next GPU takes over from one that fails, or that outlasts `patience`: a hung GPU must not leave the others
    // untested, and their context is what shows that it hangs.
    explicit SharedGpuContext(Seconds patience = Seconds(3)) : patience_(patience) {}

    GpuContext acquire(const std::function<GpuContext()>& own);

  private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::weak_ptr<void> shared_;
    Seconds patience_;
    int creators_ = 0;  // that are still making their context
    Clock::time_point next_turn_;
};

}  // namespace hostprobe
