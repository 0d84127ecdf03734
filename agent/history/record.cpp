#include "agent/history/record.hpp"

#include <algorithm>

#include "base/files/kernel_files.hpp"
#include "rules/history/history_rules.hpp"

namespace hostprobe {

namespace {

void extend_alarms(History& history, State& state, WallTime now) {
    if (std::ranges::any_of(history.events, [](const HistoryEvent& event) { return !event.watchers.empty(); }))
        history.extend_to(state.load(topics::watches), now);
}

std::vector<Finding> record_rates(State& state, std::vector<RateSeries> kept, const Report& report, WallTime now) {
    const auto day = std::chrono::floor<std::chrono::days>(now).time_since_epoch().count();
    const auto measured = rates_of(report, static_cast<int>(day));

    if (add_rates(kept, measured)) state.update(topics::rates, [&](auto& stored) { add_rates(stored, measured); });
    return sinking_rates(kept, measured, report.host.name);
}

}  // namespace

Timestamp current_timestamp() {
    constexpr std::size_t boot_letters = 8;
    return {wall_now(), kernel_files::boot_id().substr(0, boot_letters),
            std::chrono::floor<std::chrono::seconds>(kernel_files::uptime())};
}

History load_history(State& state, WallTime now) {
    auto history = state.load(topics::history);
    extend_alarms(history, state, now);
    return history;
}

RecordedPast read_past(State& state) { return {load_history(state, wall_now()), state.load(topics::rates)}; }

std::vector<Finding> record_run(State& state, const Invocation& call, Report& report, RecordedPast past) {
    const auto now = current_timestamp();
    auto& assessment = report.assessment;
    auto added = record_rates(state, std::move(past.rates), report, now.time);
    RunResult run{call.hook.empty() ? report.command : call.hook, assessment.findings, assessment.proof,
                  call.command == Command::audit, call.for_agent};
    run.findings.insert(run.findings.end(), added.begin(), added.end());

    // A run that changes nothing, as on a healthy host, takes no lock and writes nothing.
    auto& history = past.history;
    bool changes = history.add_run(run, now);
    const auto recurring = recurring_faults(history, run.proof, now);
    run.findings.insert(run.findings.end(), recurring.begin(), recurring.end());
    changes |= !recurring.empty() && !run.for_agent;
    if (changes) {
        state.update(topics::history, [&](History& stored) {
            extend_alarms(stored, state, now.time);
            stored.add_run(run, now);
        });
    }
    if (!run.for_agent) added.insert(added.end(), recurring.begin(), recurring.end());
    state.renew_damaged();
    for (auto& note : state.take_notes()) {
        if (std::ranges::count(assessment.not_checked, note.why, &NotChecked::why) == 0)
            assessment.not_checked.push_back(std::move(note));
    }
    return added;
}

bool record_repair(State& state, const Component& part) {
    const auto forget = [&](std::vector<RateSeries>& rates) {
        std::erase_if(rates, [&](const RateSeries& series) {
            const auto is_named = [&](const Component& end) {
                return part == end || (end.address() && part == component::pcie(*end.address()));
            };
            return part.is(Component::host) || is_named(series.device) || is_named(series.endpoint);
        });
    };
    return state.update(topics::history, [&](History& history) { history.add_repair(part, current_timestamp()); }) &&
           state.update(topics::rates, forget);
}

}  // namespace hostprobe
