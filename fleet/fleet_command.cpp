#include "fleet/fleet_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "agent/command/publish.hpp"
#include "base/addresses/host_list.hpp"
#include "base/files/files.hpp"
#include "base/input_error.hpp"
#include "base/text/text.hpp"
#include "fleet/compare/far_ends.hpp"
#include "fleet/intake/report_sources.hpp"
#include "fleet/output/fleet_output.hpp"
#include "fleet/past/job_errors.hpp"
#include "fleet/result/fleet_baseline.hpp"
#include "fleet/result/fleet_policy.hpp"
#include "fleet/result/fleet_result.hpp"
#include "fleet/result/waived_findings.hpp"
#include "formats/history/time_input.hpp"
#include "model/calibration.hpp"

namespace hostprobe {
namespace {

using SystemClock = std::chrono::system_clock;

void require_destinations(const Invocation& call) {
    int printed = 0;
    for (const auto* const path :
         {&call.json, &call.html, &call.fleet.csv, &call.fleet.avoid, &call.fleet.write_baseline}) {
        if (!*path) continue;
        require_writable(**path);
        if (is_standard_output(**path)) ++printed;
    }
    if (printed > 1)
        throw InputError("only one of --json, --html, --csv, --avoid and --write-baseline can be standard output");
}

GatheredReports gather(const Invocation& call, const Config& config, ReportCollector& collector,
                       Clock::time_point start, const std::optional<Period>& period = std::nullopt) {
    std::vector<std::string> paths;
    std::vector<AgentUrl> urls;
    for (const auto& source : call.fleet.reports) {
        if (!is_url(source)) paths.push_back(source);
        if (is_url(source)) std::ranges::move(parse_agent_urls(source, period), std::back_inserter(urls));
    }
    const auto deadline = call.timeout < Seconds::max() ? after(start, call.timeout) : Clock::time_point::max();

    auto files = find_report_files(paths, collector);
    ProgressBar progress(files.size() + urls.size());
    for (auto& file : files) read_report_file(std::move(file), deadline, collector, progress);
    fetch_reports(urls, config.network, deadline, collector, progress);
    return collector.take();
}

void require_a_report(const FleetReports& reports) {
    constexpr std::size_t most_named = 3;
    if (!reports.fleet.hosts.empty() || !reports.trackers.empty()) return;
    std::vector<std::string> causes;
    for (const auto& report : reports.absent) {
        if (!report.source.empty()) causes.push_back(report.source + ": " + report.why);
    }
    for (const auto& gap : reports.not_checked) causes.push_back(gap.what + ": " + gap.why);
    const auto more = causes.size() - std::min(causes.size(), most_named);
    causes.resize(causes.size() - more);
    throw InputError("no report is usable. " + joined(causes, "; ") +
                     (more > 0 ? fmt::format("; and {} more", more) : ""));
}

// What goes to standard output takes the place of the table.
void write_beside(const std::optional<std::filesystem::path>& path, const std::string& content, Output& output) {
    if (path && is_standard_output(*path)) {
        output.text = content;
    } else if (path && !content.empty()) {
        write_output_file(*path, content);
    }
}

// Until now at the latest.
Period period_to_examine(const Invocation& call, const NcclLog& log) {
    const auto now = wall_now();
    auto period = parse_period(call.since, call.until, now);
    if (!call.since) {
        const auto errors = log.period(now);
        if (!errors)
            throw InputError(call.fleet.nccl_logs.empty() ? "--until needs --since"
                                                          : "the log gives no time for its errors, as NCCL before 2.26 "
                                                            "does not. Give it with --since and --until");
        const auto around = errors->widened(calibration::job_error_lead, calibration::job_error_lag);
        period = {around.first, call.until ? period.last : around.last};
    }
    period.last = std::min(period.last, now);
    if (period.last < period.first)
        throw InputError(
            fmt::format("the period begins at {}, which is after its end or still to come. A time without a zone is "
                        "read in this host's, which TZ sets",
                        time_text(period.first)));
    return period;
}

NcclLog read_nccl_logs(const FleetOptions& options) {
    NcclLog log;
    for (const auto& path : options.nccl_logs) log.read(path);
    if (!options.nccl_logs.empty() && log.errors().empty())
        throw InputError(listed(options.nccl_logs) +
                         ": NCCL logged no RDMA error there. It does so with NCCL_DEBUG=WARN or INFO. Without a log, "
                         "give the job's time with --since");
    // Whoever runs a job writes its log, so that must not choose where the token goes.
    if (options.reports.empty())
        throw InputError(fmt::format("name the agents to ask: those of all the job's hosts, and at least 'http://{}'",
                                     slurm_host_list(hosts_in(log))));
    return log;
}

FleetResult judge_past(const Invocation& call, const Config& config, const FabricSettings& settings, MergeRules rules,
                       Words& words, Clock::time_point start) {
    const auto log = read_nccl_logs(call.fleet);
    auto period = period_to_examine(call, log);
    HostHistories histories;
    ReportCollector collector(words,
                              [&](std::string_view text) { add_history(histories, read_history(text), period); });
    auto unread = gather(call, config, collector, start, period);
    // Histories that were saved a while ago say nothing of the time since.
    if (!call.until && call.fleet.nccl_logs.empty()) {
        WallTime newest;
        for (const auto& [name, history] : histories) newest = std::max(newest, history.time);
        if (newest > period.first) period.last = std::min(period.last, newest);
    }
    rules.now = wall_now();
    auto past = examine_past(histories, std::move(unread), period, words, rules, settings);
    require_a_report(past.reports);
    const auto answer = call.fleet.nccl_logs.empty() ? "" : add_cause_of_errors(past, log, histories, period);
    apply_fleet_policy(config.policy, past.reports, past.causes.findings);
    // Each host's finding has times of its own.
    for (auto& found : past.causes.findings) found.may_be_shared = false;
    std::ranges::move(waived_findings(past.reports), std::back_inserter(past.causes.findings));
    auto result = fleet_result_of(past.reports, std::move(past.causes), config.gate);
    if (result.verdict == Verdict::pass)
        result.summary = "No fault in the histories of " + counted(result.hosts.size(), "host");
    if (!answer.empty()) result.summary = answer;
    result.period = period;
    return result;
}

[[noreturn]] void exit_with(const Invocation& call, FleetResult result, const FleetBaseline& baseline,
                            Clock::time_point start) {
    result.duration = Clock::now() - start;
    const auto now = SystemClock::now();
    Output output{fleet_text(result, Terminal::of(STDOUT_FILENO)),
                  call.json ? fleet_json(result, name_without_discovery(call), now) : "", exit_status(result.verdict),
                  "", call.html ? fleet_html(result, now) : ""};
    if (!baseline.text.empty()) {
        output.text += fmt::format("\nWrote the baseline of {} to {}\n", counted(baseline.hosts, "host"),
                                   printable(call.fleet.write_baseline->string()));
    }
    if (call.fleet.csv) write_beside(call.fleet.csv, fleet_csv(result), output);
    write_beside(call.fleet.avoid, result.avoid + '\n', output);
    write_beside(call.fleet.write_baseline, baseline.text, output);
    // Freeing a large fleet piece by piece would add a twentieth to the time.
    std::_Exit(publish(output, call));
}

}  // namespace

void run_fleet(Invocation call, Invocation (*make_reports)(Invocation)) {
    const auto start = Clock::now();
    require_destinations(call);
    const auto config = config_of(call);
    FabricSettings settings{config.r2r.warn_loss, config.r2r.fail_loss};
    settings.switches = SwitchNames::load(call.fleet.switches);
    if (make_reports != nullptr) call = make_reports(call);
    MergeRules rules{net::load_host_names(call.fleet.expect, "--expect"), call.max_age, {}, call.fleet.commands};

    Words words;
    if (call.since || call.until || !call.fleet.nccl_logs.empty())
        exit_with(call, judge_past(call, config, settings, rules, words, start), {}, start);
    ReportCollector collector(words);
    auto gathered = gather(call, config, collector, start);
    rules.now = wall_now();
    auto reports = merge_reports(std::move(gathered), words, rules);
    if (make_reports == nullptr) require_a_report(reports);

    fleet_rules::name_leaves(reports.fleet, settings.switches);
    auto causes = find_causes(reports, settings);
    join_loaded_pairs(reports, config, settings.switches, causes);
    drop_waived_faults(causes.findings, reports);
    std::ranges::move(waived_findings(reports), std::back_inserter(causes.findings));
    forget_common_waivers(reports.fleet);
    auto comparison = compare_hosts(reports.fleet, config.site);
    auto baseline = call.fleet.write_baseline ? fleet_baseline(reports.fleet, comparison) : FleetBaseline{};
    std::ranges::move(comparison.findings, std::back_inserter(causes.findings));
    std::ranges::move(comparison.not_checked, std::back_inserter(causes.not_checked));
    std::ranges::move(baseline.gaps, std::back_inserter(causes.not_checked));
    apply_fleet_policy(config.policy, reports, causes.findings);
    auto result = fleet_result_of(reports, std::move(causes), config.gate);
    result.kinds = std::move(comparison.kinds);
    exit_with(call, std::move(result), baseline, start);
}

}  // namespace hostprobe
