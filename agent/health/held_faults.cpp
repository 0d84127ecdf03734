#include "agent/health/held_faults.hpp"

#include <fmt/format.h>

#include <ctime>

#include "agent/health/full_check.hpp"
#include "model/history/period.hpp"
#include "report/summary.hpp"

namespace hostprobe {

namespace {

const Topic<std::vector<HeldFault>> held_topic{{"held-faults"}};

bool is_among(const std::vector<HeldFault>& faults, const HeldFault& fault) {
    return std::ranges::any_of(faults, [&](const HeldFault& other) {
        return other.finding.code == fault.finding.code && other.finding.suspects == fault.finding.suspects;
    });
}

}  // namespace

void fields(Codec& io, HeldFault& v) { REQUIRED_FIELDS(io, v.agent, v.unix_time, v.finding); }

HeldFaults::HeldFaults(State& state, std::string agent_name, std::string command)
    : state_(state), agent_name_(std::move(agent_name)), command_(std::move(command)) {
    load([&](const HeldFault& fault) { return fault.agent == agent_name_; });
}

void HeldFaults::load(const std::function<bool(const HeldFault&)>& concerns_us) {
    for (auto& fault : state_.load(held_topic)) {
        if (concerns_us(fault) && !is_among(faults_, fault)) faults_.push_back(std::move(fault));
    }
}

void HeldFaults::adopt(const Proof& parts) {
    const auto is_ours = [&](const Component& part) { return lists(parts, part); };
    load([&](const HeldFault& fault) {
        return std::ranges::any_of(fault.finding.suspects, is_ours) ||
               std::ranges::any_of(fault.finding.affected, is_ours);
    });
}

void HeldFaults::hold(const std::vector<Finding>& seen, const std::vector<Finding>& live_alarms,
                      Clock::time_point now) {
    // Counted errors stay in the ledger, so a later check may show them again even if no alarm does now.
    std::erase_if(cleared_, [&](const Finding& old) {
        return now > echo_ends_ || (!old.code.has(trait::counted) && !has_twin(live_alarms, old));
    });
    for (const auto& finding : seen) {
        if (!finding.needs_person() || has_twin(cleared_, finding) || has_twin(findings(), finding)) continue;
        const auto& fault = faults_.emplace_back(HeldFault{agent_name_, std::time(nullptr), finding});
        state_.update(held_topic, [&](auto& kept) { kept.push_back(fault); });
    }
}

void HeldFaults::clear(Clock::time_point echo_ends) {
    if (faults_.empty()) return;
    state_.update(held_topic, [&](auto& kept) {
        std::erase_if(kept, [&](const HeldFault& fault) { return is_among(faults_, fault); });
    });
    for (auto& fault : std::exchange(faults_, {})) cleared_.push_back(std::move(fault.finding));
    echo_ends_ = echo_ends;
}

std::vector<Finding> HeldFaults::findings() const {
    std::vector<Finding> shown;
    for (const auto& fault : faults_) {
        auto& finding = shown.emplace_back(fault.finding);
        finding.message +=
            fmt::format(" That was at {}. This fault stays until a person clears it, even if later checks pass.",
                        utc_text(WallTime(std::chrono::seconds(fault.unix_time))));
        finding.action = fmt::format("{} Afterwards, run `{}`.", action_of(finding), command_);
    }
    return shown;
}

}  // namespace hostprobe
