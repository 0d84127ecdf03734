#include "fleet/result/fleet_policy.hpp"

#include <algorithm>
#include <iterator>

#include "fleet/parts/fleet_parts.hpp"

namespace hostprobe {
namespace {

bool is_hosts_own_alarm(const FleetReports& reports, const FleetFinding& found) {
    // The reports of a past period lack what a host saw only while probes were being lost.
    if (found.may_be_shared && found.finding.severity != Severity::info) return true;
    const auto is_it = [&](const Finding& own) {
        return own.code == found.finding.code && own.severity != Severity::info;
    };
    return std::ranges::any_of(found.hosts, [&](const std::string& name) {
        const auto* const host = digest_of(name, reports);
        return host != nullptr && std::ranges::any_of(host->findings, is_it);
    });
}

}  // namespace

void apply_fleet_policy(const FindingPolicy& policy, const FleetReports& reports, std::vector<FleetFinding>& findings) {
    std::vector<FleetFinding> released;
    for (auto& found : findings) {
        if (policy.empty() || found.finding.waiver || is_hosts_own_alarm(reports, found)) continue;
        const auto hosts = transformed(found.hosts, [&](const std::string& name) {
            const auto* const host = digest_of(name, reports);
            return HostKey{name, host != nullptr ? host->chassis.model : ""};
        });
        for (auto& other : apply_policy(policy, found.finding, hosts))
            released.push_back({std::move(other), found.hosts, found.one_of_them});
    }
    std::ranges::move(released, std::back_inserter(findings));
}

}  // namespace hostprobe
