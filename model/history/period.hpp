#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "base/time.hpp"

namespace hostprobe {

using WallTime = std::chrono::sys_seconds;

inline WallTime wall_now() { return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()); }

// With both of its ends.
struct Period {
    WallTime first;
    WallTime last;

    static Period all() { return {WallTime(), WallTime(std::chrono::seconds(UINT32_MAX))}; }
    bool overlaps(const Period& other) const { return first <= other.last && other.first <= last; }
    Seconds length() const { return last - first; }
    Period widened(Seconds before, Seconds behind) const;
    Period with(const Period& other) const;  // the shortest that holds both

    bool operator==(const Period&) const = default;
};

// The wall clock can be stepped, and the time since boot cannot.
struct Timestamp {
    WallTime time;
    std::string boot;
    std::chrono::seconds uptime{};
};

std::string time_text(WallTime time);           // "2027-01-31 12:00:00 UTC", in the local time zone
std::string utc_text(WallTime time);            // "2027-01-31T12:00:00Z"
std::string period_text(const Period& period);  // "at ..." or "from ... to ..."
std::string age_text(Seconds age);              // "90 s", "14 hours"

}  // namespace hostprobe
