#include "model/history/period.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>

namespace hostprobe {
namespace {

std::string formatted(WallTime time, std::tm* (*split)(const std::time_t*, std::tm*), const char* format) {
    const std::time_t seconds = time.time_since_epoch().count();
    std::tm parts{};
    split(&seconds, &parts);
    std::array<char, 64> text{};
    return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace

Period Period::widened(Seconds before, Seconds behind) const {
    return {first - std::chrono::ceil<std::chrono::seconds>(before),
            last + std::chrono::ceil<std::chrono::seconds>(behind)};
}

Period Period::with(const Period& other) const { return {std::min(first, other.first), std::max(last, other.last)}; }

std::string time_text(WallTime time) { return formatted(time, ::localtime_r, "%F %T %Z"); }
std::string utc_text(WallTime time) { return formatted(time, ::gmtime_r, "%FT%TZ"); }

std::string period_text(const Period& period) {
    return period.first == period.last ? "at " + time_text(period.first)
                                       : fmt::format("from {} to {}", time_text(period.first), time_text(period.last));
}

std::string age_text(Seconds age) {
    const double seconds = age.count();
    if (seconds < 120) return fmt::format("{:.0f} s", seconds);
    if (seconds < 7200) return fmt::format("{:.0f} minutes", seconds / 60);
    return seconds < 172800 ? fmt::format("{:.0f} hours", seconds / 3600) : fmt::format("{:.0f} days", seconds / 86400);
}

}  // namespace hostprobe
