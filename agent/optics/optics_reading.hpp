#pragma once

#include <future>
#include <memory>
#include <vector>

#include "formats/state/state.hpp"
#include "rules/optics/judge_optics.hpp"

namespace hostprobe {

// Reads some ports' optics in their order, on a thread that is left behind if the firmware never answers. More threads
// would gain nothing, since the kernel takes one such request at a time.
class OpticsReading {
  public:
    explicit OpticsReading(std::vector<CabledPort> ports);

    bool wait_until(Clock::time_point time) const;  // whether all have been read
    // What has been read so far, beside what the state remembers of it, and then remembered too. The other ports have
    // given no answer.
    OpticsEvidence result(State& state) const;

  private:
    struct Progress;
    std::shared_ptr<Progress> progress_;
    std::future<void> ended_;
};

enum class OpticsExtent { suspects, all };

// For a command that has judged all else. Where no wire is suspected, `suspects` reads nothing and takes no time.
OpticsEvidence read_optics(const Host& host, const Scope& scope, const Assessment& so_far, OpticsExtent extent,
                           State& state, Clock::time_point deadline);

}  // namespace hostprobe
