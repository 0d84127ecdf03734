#include "fleet/past/past_causes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/text/text.hpp"
#include "formats/report/document.hpp"
#include "model/calibration.hpp"

namespace hostprobe {

namespace {

constexpr std::size_t most_incidents = 128;

// A time in which probes were lost, with one window of each host that has one for it.
struct LossIncident {
    Period period;
    std::map<const HistoryDocument*, const ProbeWindow*> windows;

    // A host's alarms go on while the losses are in its sliding window.
    bool covers(const Episode& episode) const {
        return period.widened(clock_allowance, calibration::agent_probe_window).overlaps(episode.period);
    }
};

// Its window with most losses at that time, or else the probes that have lost nothing since before it.
const ProbeWindow* window_for(const HistoryDocument& history, const Period& period) {
    const ProbeWindow* best = nullptr;
    for (const auto& window : history.windows) {
        const bool fits = window.lost > 0 ? window.period.widened(clock_allowance, clock_allowance).overlaps(period)
                                          : window.period.first < period.first;
        if (fits && (best == nullptr || window.lost > best->lost)) best = &window;
    }
    return best;
}

// Those with most losses first.
std::vector<LossIncident> loss_incidents(const HostHistories& histories) {
    std::vector<std::pair<const HistoryDocument*, const ProbeWindow*>> lossy;
    for (const auto& [name, history] : histories) {
        for (const auto& window : history.windows) {
            if (window.lost > 0) lossy.emplace_back(&history, &window);
        }
    }
    std::ranges::stable_sort(lossy, std::greater(), [](const auto& one) { return one.second->lost; });
    std::set<const ProbeWindow*> used;
    std::vector<LossIncident> incidents;
    for (const auto& [owner, seed] : lossy) {
        if (used.contains(seed)) continue;
        LossIncident incident{seed->period};
        std::int64_t lost = 0;
        for (const auto& [name, history] : histories) {
            const auto* const window = &history == owner ? seed : window_for(history, seed->period);
            if (window == nullptr) continue;
            incident.windows[&history] = window;
            used.insert(window);
            lost += window->lost;
        }
        if (lost >= calibration::least_lost) incidents.push_back(std::move(incident));
        if (incidents.size() > most_incidents) break;
    }
    return incidents;
}

void add_window(HostDigest& host, const ProbeWindow& window, Words& words) {
    for (const auto& pair : window.pairs) {
        host.pairs.push_back({.sent = pair.sent, .lost = pair.lost});
        name_ends(host.pairs.back(), pair.from, pair.to, words);
    }
    std::vector<std::string_view> hops;
    for (const auto& flow : window.flows) {
        host.flows.push_back({flow.pair, static_cast<std::uint32_t>(hops.size()),
                              static_cast<std::uint8_t>(flow.hops.size()), flow.back, flow.complete, flow.sent,
                              flow.lost});
        for (const auto hop : flow.hops) hops.emplace_back(window.routers[hop]);
    }
    host.hops = words.hops(hops);
}

void add_times(Finding& finding, const Period& period) {
    finding.evidence["first"] = utc_text(period.first);
    finding.evidence["last"] = utc_text(period.last);
}

// The times go through the merging of reports as evidence. Only a host's own finding has them by then.
std::optional<Period> times_of(const Finding& finding) {
    const auto time = [&](const char* name) {
        const auto fact = finding.evidence.find(name);
        const auto* const text = fact == finding.evidence.end() ? nullptr : std::get_if<std::string>(&fact->second);
        return text == nullptr ? std::nullopt : parse_report_time(*text);
    };
    const auto first = time("first");
    const auto last = time("last");
    return first && last ? std::optional(Period{*first, *last}) : std::nullopt;
}

// Joins two findings of one host as its report would have, if they were seen at the same time.
bool join_if_concurrent(FleetFinding& kept, const FleetFinding& other) {
    const auto one = times_of(kept.finding);
    const auto two = times_of(other.finding);
    if (kept.hosts != other.hosts || !one || !two || !one->widened(clock_allowance, clock_allowance).overlaps(*two))
        return false;
    Assessment both{{kept.finding}};
    join(both, other.finding);
    if (both.findings.size() > 1) return false;
    if (both.findings.front().headline != kept.finding.headline) kept = other;
    // Its message mostly tells of the other signs already, so they are only listed, once all are known.
    both.findings.front().message = kept.finding.message;
    kept.finding = std::move(both.findings.front());
    add_times(kept.finding, one->with(*two));
    return true;
}

// A history lists each sign of a fault as an event of its own, such as `port.down` and `wire.dead` for one lost link.
std::vector<FleetFinding> one_for_each_cause(std::vector<FleetFinding> own) {
    // What the host read from its devices leads, and what its probes saw follows.
    std::stable_partition(own.begin(), own.end(),
                          [](const FleetFinding& found) { return !found.finding.code.has(trait::about_wire); });
    std::vector<FleetFinding> causes;
    std::map<Component, std::vector<std::size_t>> by_suspect;
    for (auto& found : own) {
        const auto& suspects = found.finding.suspects;
        const auto takes_it = [&](std::size_t place) { return join_if_concurrent(causes[place], found); };
        if (!suspects.empty() && std::ranges::any_of(by_suspect[suspects.front()], takes_it)) continue;
        for (const auto& suspect : suspects) by_suspect[suspect].push_back(causes.size());
        causes.push_back(std::move(found));
    }
    for (auto& cause : causes) {
        const auto signs =
            transformed(cause.finding.joined, [](const Finding& sign) { return std::string(sign.code.name()); });
        if (!signs.empty()) cause.finding.message += fmt::format(" In that time the part also had {}.", listed(signs));
    }
    return causes;
}

Finding dated_finding(const HistoryEvent& event) {
    auto finding = event.finding;
    finding.message +=
        fmt::format(" It was seen {}{}, and has {}.", event.times() > 1 ? fmt::format("{} times, ", event.times()) : "",
                    period_text(event.period()), event.standing ? "not been seen to clear" : "cleared");
    add_times(finding, event.period());
    finding.evidence["count"] = event.count();
    return finding;
}

class PastExaminer {
  public:
    PastExaminer(const HostHistories& histories, Words& words, const MergeRules& rules, const FabricSettings& settings)
        : histories_(histories), words_(words), rules_(rules), settings_(settings) {}

    // The hosts with the findings of the chosen episodes, and with the incident's probes if there is one.
    GatheredReports reports(const std::function<bool(const Episode&)>& chosen, const LossIncident* incident) const {
        GatheredReports gathered;
        for (const auto& [name, history] : histories_) {
            words_.start_report();
            auto& host = gathered.hosts[name].emplace_back().host;
            host.name = history.host;
            host.reports.push_back(
                {"history", history.host, std::nullopt, Verdict::pass, "No fault of its own was seen"});
            for (const auto& event : history.events) {
                if (std::ranges::any_of(event.episodes, chosen)) host.findings.push_back(dated_finding(event));
            }
            if (incident != nullptr && incident->windows.contains(&history))
                add_window(host, *incident->windows.at(&history), words_);
        }
        return gathered;
    }

    void add_incident(const LossIncident& incident) {
        const auto merged =
            merge_reports(reports(std::bind_front(&LossIncident::covers, &incident), &incident), words_, rules_);
        auto causes = find_causes(merged, settings_);
        add_findings(std::move(causes.findings), incident.period);
        // What the worst incident could not test stands for the others.
        for (auto& gap : causes.not_checked) {
            if (std::ranges::count(gaps_, gap.code(), &NotChecked::code) == 0) gaps_.push_back(std::move(gap));
        }
    }

    void add_findings(std::vector<FleetFinding> findings, const std::optional<Period>& losses) {
        for (auto& found : findings) {
            // A host's own finding has its times already.
            if (losses && !found.finding.evidence.contains("first")) {
                add_located(std::move(found), *losses);
            } else {
                add_dated(std::move(found));
            }
        }
    }

    FleetCauses finish() {
        FleetCauses causes{one_for_each_cause(std::move(dated_)), std::move(gaps_)};
        for (auto& [found, period, minutes] : located_) {
            found.finding.message +=
                fmt::format(" The probes were lost {}{}. The counts are those of one minute.", period_text(period),
                            minutes > 1 ? fmt::format(", in {} different minutes", minutes) : "");
            add_times(found.finding, period);
            causes.findings.push_back(std::move(found));
        }
        return causes;
    }

  private:
    struct Located {
        FleetFinding found;
        Period period;  // of the losses from which it was inferred
        int minutes = 1;
    };

    void add_dated(FleetFinding found) {
        auto& places = dated_places_[found.hosts];
        const auto repeats = [&](std::size_t place) { return same_event(dated_[place].finding, found.finding); };
        if (std::ranges::any_of(places, repeats)) return;
        places.push_back(dated_.size());
        dated_.push_back(std::move(found));
    }

    void add_located(FleetFinding found, const Period& losses) {
        const auto same = std::ranges::find_if(located_, [&](const Located& old) {
            const auto& earlier = old.found.finding;
            return std::ranges::is_permutation(earlier.suspects, found.finding.suspects) &&
                   (!earlier.suspects.empty() || earlier.code == found.finding.code);
        });
        if (same == located_.end()) return located_.push_back({std::move(found), losses});
        if (found.finding.severity > same->found.finding.severity) same->found = std::move(found);
        same->period = same->period.with(losses);
        ++same->minutes;
    }

    const HostHistories& histories_;
    Words& words_;
    const MergeRules& rules_;
    const FabricSettings& settings_;
    std::vector<Located> located_;
    std::vector<FleetFinding> dated_;
    std::map<std::vector<std::string>, std::vector<std::size_t>> dated_places_;  // by their hosts
    std::vector<NotChecked> gaps_;
};

bool probes_other_hosts(const HistoryDocument& history) {
    return std::ranges::any_of(history.windows, [](const ProbeWindow& window) {
        return !window.flows.empty() || std::ranges::any_of(window.pairs, [](const auto& pair) {
            return pair.to.find(':') != std::string::npos;
        });
    });
}

NotChecked unwatched_gap(const HistoryDocument& history, const Period& period) {
    if (history.watched.empty())
        return {Test::host, Reason::absent, "that time", "no agent was running, so only checks and hooks are on record",
                true};
    return {Test::host, Reason::paused, age_text(time_unwatched(history, period)) + " of that time",
            "its agent was not running, was paused or could not probe. It last monitored the host " +
                period_text(history.watched.back()),
            true};
}

// A host that nobody watched has no findings either.
std::vector<NotChecked> history_gaps(const HostHistories& histories, const Period& period, GatheredReports& gathered) {
    std::vector<std::string> partly;
    std::vector<std::string> abridged_hosts;
    for (const auto& [name, history] : histories) {
        if (!was_watched(history, period)) {
            gathered.hosts.at(name).front().host.gaps.push_back(unwatched_gap(history, period));
        } else if (time_unwatched(history, period) > clock_allowance) {
            partly.push_back(history.host);
        }
        if (history.windows_left_out > 0) abridged_hosts.push_back(history.host);
    }
    std::vector<NotChecked> gaps;
    if (!partly.empty())
        gaps.push_back({Test::host, Reason::paused, "up to a minute of that time on " + listed(partly),
                        "the agent was not running, was paused or could not probe"});
    if (!abridged_hosts.empty())
        gaps.push_back({Test::fabric, Reason::unfinished, "the minutes with fewest losses on " + listed(abridged_hosts),
                        "their histories had too many to give. Ask for a shorter period"});
    return gaps;
}

}  // namespace

PastFleet examine_past(const HostHistories& histories, GatheredReports unread, const Period& period, Words& words,
                       const MergeRules& rules, const FabricSettings& settings) {
    PastExaminer examiner(histories, words, rules, settings);
    auto incidents = loss_incidents(histories);
    const bool too_many = incidents.size() > most_incidents;
    if (too_many) incidents.pop_back();
    for (const auto& incident : incidents) examiner.add_incident(incident);

    const auto at_no_incident = [&](const Episode& episode) {
        return std::ranges::none_of(incidents, [&](const LossIncident& incident) { return incident.covers(episode); });
    };
    unread.hosts = examiner.reports(at_no_incident, nullptr).hosts;
    auto gaps = history_gaps(histories, period, unread);
    PastFleet past{merge_reports(std::move(unread), words, rules)};
    examiner.add_findings(find_causes(past.reports, settings).findings, std::nullopt);
    past.causes = examiner.finish();
    if (too_many)
        gaps.push_back({Test::fabric, Reason::unfinished,
                        fmt::format("all but the {} minutes with most losses", most_incidents),
                        "ask for a shorter period"});
    if (std::ranges::none_of(histories, [](const auto& one) { return probes_other_hosts(one.second); })) {
        // This replaces the advice to run `r2r`, which cannot show the past.
        const NotChecked unprobed{
            Test::fabric, Reason::not_in_input, "the fabric",
            "no history has probes between hosts from that time: none was lost, or the agents run without --peers"};
        std::erase_if(past.causes.not_checked, [&](const NotChecked& gap) { return gap.code() == unprobed.code(); });
        gaps.push_back(unprobed);
    }
    std::ranges::move(gaps, std::back_inserter(past.causes.not_checked));
    return past;
}

}  // namespace hostprobe
