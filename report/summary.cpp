#include "report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text/text.hpp"
#include "model/findings/one_line.hpp"
#include "model/host/labels.hpp"

namespace hostprobe {
namespace {

std::string paths_tested(const TrafficReport& traffic) {
    const auto& paths = traffic.paths;
    std::set<std::string> rnics;
    std::set<Component> gpus;
    std::set<Component> nodes;
    std::size_t healthy = 0;
    for (const auto& path : paths) {
        if (!path.read && !path.write) continue;
        rnics.insert(path.rnic);
        if (!path.endpoint.is(Component::gpu)) nodes.insert(path.endpoint);
        if (path.endpoint.is(Component::gpu) && path.job) gpus.insert(path.endpoint);
        if (path.state != PathState::slow && path.state != PathState::broken) ++healthy;
    }
    if (traffic.beside_job)
        return fmt::format("{} of {} probed beside a job, with no fault seen", healthy, counted(paths.size(), "path"));
    return fmt::format("{}{} healthy: {}, {}, {}", healthy == paths.size() ? "" : fmt::format("{} of ", healthy),
                       counted(paths.size(), "path"), counted(rnics.size(), "RNIC"), counted(gpus.size(), "GPU"),
                       counted(nodes.size(), "memory node"));
}

std::string devices_audited(const Host& host, const Scope& scope) {
    const auto gpu_count = std::ranges::count_if(host.gpus(), [&](PciAddress gpu) { return scope.has(gpu); });
    const auto rnic_count =
        std::ranges::count_if(host.rnics, [&](const Rnic& rnic) { return rnic.serves_jobs() && scope.has(rnic); });
    return fmt::format("No fault in the settings of {} and {}; no traffic sent", counted(rnic_count, "RNIC"),
                       counted(gpu_count, "GPU"));
}

std::string what_passed(const Report& report, const Scope& scope) {
    if (!report.traffic && !report.transfers.empty()) return "No cable is slow: " + ports_loaded(report.loaded_ports);
    if (!report.traffic && !report.probes.empty()) return "No cable fault was found: " + pairs_probed(report.probes);
    return report.traffic ? paths_tested(*report.traffic) : devices_audited(report.host, scope);
}

}  // namespace

ReportKind report_kind(std::string_view command) {
    constexpr std::array<std::string_view, 6> names{"check", "audit", "r2r",
                                                    "serve", "track", "bandwidth"};  // by ReportKind
    return static_cast<ReportKind>(std::ranges::find(names, command) - names.begin());
}

std::string summary_of(const Assessment& assessment, const std::string& if_passed) {
    const auto verdict = assessment.verdict();
    if (verdict == Verdict::pass) return shortened(printable(if_passed), summary_limit_bytes);
    return verdict == Verdict::unknown ? one_line(blocking_first(assessment.not_checked).front())
                                       : one_line(worst_first(assessment.findings).front());
}

std::string summary_of(const Report& report, const Scope& scope) {
    return summary_of(report.assessment, what_passed(report, scope));
}

std::string pairs_probed(const std::vector<ProbeResult>& probes) {
    std::size_t answering = 0;
    std::int64_t sent = 0;
    std::int64_t lost = 0;
    for (const auto& pair : probes) {
        if (pair.lost == pair.sent) continue;
        ++answering;
        sent += pair.sent;
        lost += pair.lost;
    }
    if (answering == 0) return fmt::format("none of {} answered", counted(probes.size(), "pair"));
    return fmt::format("{}{} answered, and lost {} of {}",
                       answering == probes.size() ? "" : fmt::format("{} of ", answering),
                       counted(probes.size(), "pair"), lost, counted(sent, "probe"));
}

std::string ports_loaded(const std::vector<LoadedPort>& ports) {
    std::vector<Gbps> rates;
    for (const auto& port : ports) {
        const auto slower = std::min(port.sending.best, port.receiving.best);
        if (slower > Gbps{}) rates.push_back(slower);
    }
    if (rates.empty()) return "";
    const auto least = figure(std::ranges::min(rates));
    const auto most = figure(std::ranges::max(rates));
    return fmt::format("{} carried {} Gb/s", counted(rates.size(), "port"),
                       least == most ? most : least + " to " + most);
}

std::vector<Finding> worst_first(std::vector<Finding> findings) {
    std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
    return findings;
}

std::vector<NotChecked> blocking_first(std::vector<NotChecked> gaps) {
    std::stable_partition(gaps.begin(), gaps.end(), [](const NotChecked& gap) { return gap.blocks_pass; });
    return gaps;
}

std::string_view action_of(const Finding& finding) {
    const auto* const entry = finding.code.entry();
    return finding.action.empty() && entry != nullptr ? entry->action : std::string_view(finding.action);
}

std::vector<Finding> shown_findings(const Report& report) {
    auto findings = worst_first(report.assessment.findings);
    name_parts(findings, report.identity.parts);
    return findings;
}

}  // namespace hostprobe
