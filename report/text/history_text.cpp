#include "report/text/history_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text/text.hpp"
#include "model/calibration.hpp"
#include "model/host/labels.hpp"
#include "model/report/names.hpp"
#include "report/summary.hpp"
#include "report/text/text_report.hpp"

namespace hostprobe {

namespace {

void add_event_line(Page& page, const std::string& title, const std::string& text) {
    constexpr std::size_t indent = 6;
    if (!text.empty()) page.paragraph({{std::string(indent, ' ')}, {title, Tone::strong}}, {text}, indent);
}

std::string what_was_done(const RemovalRecord& removal) {
    const bool slurm = removal.scheduler == Scheduler::slurm;
    return fmt::format("{}{}", removal.shadow ? "would have been " : "was ", slurm ? "drained" : "tainted");
}

std::string source_text(const std::string& source) {
    static const std::map<std::string, std::string> names{{"serve", "the agent"},
                                                          {"health", "Slurm's health check"},
                                                          {"prolog", "Slurm's prolog"},
                                                          {"epilog", "Slurm's epilog"}};
    return value_at(names, source).value_or("`hostprobe " + source + '`');
}

void add_caveats(Page& page, const std::vector<std::string>& caveats) {
    for (const auto& caveat : caveats) page.paragraph({}, {caveat, Tone::caution}, 0);
}

void add_event(Page& page, const HistoryEvent& event) {
    const auto& finding = event.finding;
    page.paragraph({badge_of(finding.severity), {"  "}, {std::string(finding.code.name()), Tone::strong}, {"  "}},
                   {finding.headline}, 6);
    if (finding.suspects.size() > 1) add_event_line(page, "Suspects: ", joined(names_of(finding.suspects)));
    add_parts(page, finding.parts);
    const auto sources = transformed(event.sources, source_text);
    add_event_line(page, "",
                   fmt::format("Seen {}{}{}, {}. {}", event.count() == 1 ? "once" : counted(event.count(), "time"),
                               event.times() > 1 ? fmt::format(" in {} episodes", event.times()) : "",
                               sources.empty() ? "" : " by " + joined(sources, " and "), period_text(event.period()),
                               event.standing ? "It has not been seen to clear." : "It has cleared."));
}

std::string fact_text(const std::vector<std::string>& list) { return joined(list); }
std::string fact_text(double number) { return fmt::format("{:g}", number); }
std::string fact_text(const auto& value) { return fmt::format("{}", value); }

std::string evidence_text(const Finding& finding) {
    std::vector<std::string> facts;
    for (const auto& [name, fact] : finding.evidence)
        facts.push_back(
            fmt::format("{}={}", name, std::visit([](const auto& value) { return fact_text(value); }, fact)));
    return facts.empty() ? "" : "In the JSON report, this finding has " + joined(facts, "; ") + '.';
}

std::string earlier_episodes(const Finding& finding, WallTime removed, const std::vector<HistoryEvent>& events) {
    std::vector<std::string> sentences;
    for (auto event : events) {
        const auto& suspects = event.finding.suspects;
        if (finding.suspects.empty() ? event.finding.code != finding.code
                                     : std::ranges::find_first_of(suspects, finding.suspects) == suspects.end())
            continue;
        std::erase_if(event.episodes, [&](const Episode& episode) { return episode.period.first > removed; });
        // Its last episode is the one that took the node out.
        if (!event.episodes.empty() && same_event(event.finding, finding)) event.episodes.pop_back();
        if (event.episodes.empty()) continue;
        sentences.push_back(fmt::format("{} came {}, {}.", event.finding.code.name(), counted(event.times(), "time"),
                                        period_text(event.period())));
    }
    return sentences.empty() ? "No earlier finding on this part is on record." : joined(sentences, " ");
}

// Such a part fails checks even once it works, and the drain's reason may name only its latest fault.
std::string repairs_to_record(const std::vector<HistoryEvent>& events) {
    std::string text;
    for (const auto& event : events) {
        const auto& finding = event.finding;
        if (finding.code != Code::part_recurring || finding.severity != Severity::fail || !event.standing ||
            finding.suspects.empty())
            continue;
        text += fmt::format(
            " But {0} keeps failing, so no check passes until it has been well for {1}, or until you have repaired it "
            "and run `sudo hostprobe history --repaired {0}`.",
            finding.suspects.front().name(), age_text(calibration::recurring_fail_hold));
    }
    return text;
}

std::string who_returns(const RemovalRecord& removal) {
    if (!removal.resume_command.empty())
        return fmt::format("Only a person. After the repair, run `{}`.", removal.resume_command);
    if (removal.scheduler == Scheduler::kubernetes)
        return "The agent removes the taint by itself, once the findings have cleared and the node has passed a check.";
    return fmt::format(
        "Slurm's health check resumes it by itself, after {}. `sudo hostprobe check` shows whether it passes now.",
        removal.blameless ? "one pass" : fmt::format("{} passes in a row", calibration::gate_passes_to_resume));
}

std::string way_back(const RemovalRecord& removal, const std::vector<HistoryEvent>& events) {
    if (removal.shadow) return "It never left service, because gate.shadow is set.";
    if (removal.returned) return fmt::format("It was back in service by {}.", time_text(*removal.returned));
    return who_returns(removal) + repairs_to_record(events);
}

}  // namespace

std::string history_text(const HistoryDocument& history, const std::vector<std::string>& caveats, Terminal terminal) {
    Page page(terminal);
    const auto& period = history.period;
    const auto all = Period::all();
    page.paragraph(
        {{history.host + ": ", Tone::strong}},
        {fmt::format("{}{}{}",
                     history.events.empty() ? "no finding was recorded" : counted(history.events.size(), "finding"),
                     period.first == all.first ? "" : " since " + time_text(period.first),
                     period.last == all.last ? "" : " until " + time_text(period.last))},
        2);
    std::optional<std::string> heading;
    for (const auto& event : history.events) {
        const auto part = event.finding.suspects.empty() ? "The host" : event.finding.suspects.front().name();
        if (heading != part) {
            page.gap();
            page.line({{*(heading = part), Tone::strong}});
        }
        add_event(page, event);
    }
    page.gap();
    for (const auto& rate : history.sinking) {
        page.paragraph({{"Slower than before: ", Tone::caution}},
                       {fmt::format("{} to {}, from {} to {} Gb/s in {} days", rate.rnic, rate.endpoint.name(),
                                    figure(rate.earlier), figure(rate.latest), rate.days)},
                       2);
    }
    page.gap();
    for (const auto& removal : history.removals) {
        page.paragraph({{time_text(removal.time) + ": ", Tone::strong}},
                       {fmt::format("{} {}: {}", removal.node, what_was_done(removal), removal.reasons.front())}, 2);
    }
    page.gap();
    add_caveats(page, caveats);
    if (history.watched.empty())
        page.paragraph({}, {"No agent was watching, so this has only what checks and hooks found.", Tone::faint}, 0);
    return page.str();
}

std::string removal_text(const RemovalRecord& removal, const std::string& capture_path, const HistoryDocument& history,
                         const std::vector<std::string>& caveats, Terminal terminal) {
    Page page(terminal);
    page.paragraph(
        {{fmt::format("{} {} at {}: ", removal.node, what_was_done(removal), time_text(removal.time)), Tone::strong}},
        {removal.reasons.front()}, 2);
    if (removal.reasons.size() > 1)
        page.paragraph({{"Its latest reason: ", Tone::strong}}, {removal.reasons.back()}, 2);
    for (const auto& finding : removal.findings) {
        page.gap();
        page.paragraph({badge_of(finding.severity), {"  "}, {std::string(finding.code.name()), Tone::strong}, {"  "}},
                       {joined(names_of(finding.suspects))}, 6);
        add_event_line(page, "", finding.message);
        if (finding.severity == Severity::info) continue;
        add_parts(page, finding.parts);
        add_event_line(page, "Affects: ", joined(names_of(finding.affected)));
        add_event_line(page, "Evidence: ", evidence_text(finding));
        add_event_line(page, "Next: ", std::string(action_of(finding)));
        add_event_line(page, "Before: ", earlier_episodes(finding, removal.time, history.events));
    }
    add_findings(page, {}, removal.not_checked);
    page.gap();
    std::vector<std::string> earlier;
    for (const auto& other : history.removals) {
        if (other.time == removal.time && other.capture == removal.capture) break;
        earlier.push_back(fmt::format("{}: {}", time_text(other.time), other.reasons.front()));
    }
    page.line({{"Taken out before: ", Tone::strong},
               {earlier.empty() ? "no earlier time is on record" : counted(earlier.size(), "time")}});
    for (const auto& line : earlier) page.paragraph({{"  "}}, {line}, 4);
    page.paragraph({{"Return to service: ", Tone::strong}}, {way_back(removal, history.events)}, 2);
    // On one line, so that it can be copied.
    page.line({{"Capture: ", Tone::strong}, {capture_path.empty() ? "none could be kept" : capture_path}});
    add_caveats(page, caveats);
    return page.str();
}

}  // namespace hostprobe
