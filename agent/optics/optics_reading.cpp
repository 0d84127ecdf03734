#include "agent/optics/optics_reading.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/process/detached.hpp"
#include "collectors/optics/port_optics.hpp"
#include "formats/state/topics.hpp"
#include "rules/optics/light.hpp"

namespace hostprobe {
namespace {

constexpr Seconds longest_optics_wait{3};
constexpr Seconds time_after_optics{1.5};  // for the parts' serials and the report

void compare_with_records(OpticsEvidence& evidence, State& state) {
    const auto has_light = [](const auto& entry) {
        return entry.second.transceiver && !entry.second.transceiver->lanes.empty();
    };
    if (std::ranges::none_of(evidence, has_light)) return;
    const auto today = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now()).time_since_epoch();
    // It is read apart from the update, which a read-only disk prevents.
    auto records = state.load(topics::optics).ports;
    for (auto& [wire, port] : evidence) compare_with_record(port, records[wire], static_cast<int>(today.count()));
    state.update(topics::optics, [&](LightRecords& kept) {
        for (const auto& entry : evidence) {
            if (has_light(entry)) kept.ports[entry.first] = records[entry.first];
        }
    });
}

}  // namespace

struct OpticsReading::Progress {
    std::mutex mutex;
    OpticsEvidence evidence;
};

OpticsReading::OpticsReading(std::vector<CabledPort> ports) : progress_(std::make_shared<Progress>()) {
    for (const auto& cabled : ports) progress_->evidence[cabled.wire].unread = Reason::no_answer;
    ended_ = start_detached([progress = progress_, ports = std::move(ports)] {
        for (const auto& cabled : ports) {
            auto optics = read_port_optics(cabled.rnic_name, cabled.port);
            const std::lock_guard lock(progress->mutex);
            progress->evidence[cabled.wire] = std::move(optics);
        }
    });
}

bool OpticsReading::wait_until(Clock::time_point time) const {
    return !ended_.valid() || ended_.wait_until(time) == std::future_status::ready;
}

OpticsEvidence OpticsReading::result(State& state) const {
    std::unique_lock lock(progress_->mutex);
    auto evidence = progress_->evidence;
    lock.unlock();
    compare_with_records(evidence, state);
    return evidence;
}

OpticsEvidence read_optics(const Host& host, const Scope& scope, const Assessment& so_far, OpticsExtent extent,
                           State& state, Clock::time_point deadline) {
    const auto suspects = suspected_wires(so_far);
    if (suspects.empty() && extent == OpticsExtent::suspects) return {};
    auto ports = cabled_ports(host, scope);
    const auto others = std::stable_partition(ports.begin(), ports.end(),
                                              [&](const CabledPort& port) { return suspects.contains(port.wire); });
    if (extent == OpticsExtent::suspects) ports.erase(others, ports.end());
    if (ports.empty()) return {};
    const OpticsReading reading(std::move(ports));
    reading.wait_until(std::min(after(Clock::now(), longest_optics_wait), after(deadline, -time_after_optics)));
    return reading.result(state);
}

}  // namespace hostprobe
