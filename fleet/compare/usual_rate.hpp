#pragma once

#include <string_view>
#include <vector>

#include "model/host/component.hpp"
#include "model/units.hpp"

namespace hostprobe::fleet_rules {

// What one path or link reaches on identical hosts. Each is zero where there is none.
struct UsualRate {
    Gbps agreed;  // by more than half of them
    Gbps best;    // that, or the faster group's where they fall into two
};

// The largest group's rate and not the fastest's, since a few of thousands of hosts always measure high.
UsualRate usual_rate(std::vector<Gbps> rates, bool touches_memory);

// Of a name in a baseline's links.
inline bool is_memory_or_socket(std::string_view link) {
    return Component::is_of(Component::memory, link) || Component::is_of(Component::socket, link);
}

}  // namespace hostprobe::fleet_rules
