#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text/text.hpp"
#include "model/calibration.hpp"
#include "rules/history/history_rules.hpp"

namespace hostprobe {

namespace {

// Findings of one part that overlap in time.
struct Incident {
    Seconds began;  // ago
    Seconds ended;
    std::vector<const Finding*> findings;
};

using Incidents = std::map<Component, std::vector<Incident>>;  // oldest first

// Only what a failing part alone does counts. Settings, load, the fabric and rates near a threshold also come and go.
bool tells_of_failing_part(const Finding& finding) {
    const bool of_hardware = finding.code.has(trait::certain | trait::momentary | trait::about_port) ||
                             finding.code == Code::wire_errors || finding.code == Code::pcie_error_storm;
    if (!of_hardware || finding.waiver || finding.suspects.empty()) return false;
    const auto& part = finding.suspects.front();
    const bool in_host =
        !part.is(Component::host) && !part.is(Component::fabric) && !part.is(Component::network_switch);
    return in_host && (finding.severity == Severity::fail || finding.code.has(trait::momentary));
}

Incidents incidents_in(const History& history, const Timestamp& now) {
    Incidents all;
    for (const auto& event : history.events) {
        if (!tells_of_failing_part(event.finding)) continue;
        auto window = calibration::recurring_warn_window;
        for (const auto& [part, repair] : history.repairs) {
            if (event.finding.suspect(part)) window = std::min(window, repair.age(now));
        }
        for (const auto& episode : event.episodes) {
            const auto age = episode.age(now);
            const bool booting = episode.uptime > Seconds{} && episode.uptime < calibration::gate_boot_grace;
            // After the clock was set back, nothing says how long ago an episode of an earlier boot was.
            const bool undated = episode.period.first > now.time && episode.boot != now.boot;
            if (age >= window || booting || undated) continue;
            all[event.finding.suspects.front()].push_back({age, age - episode.period.length(), {&event.finding}});
        }
    }
    for (auto& [part, episodes] : all) {
        std::ranges::stable_sort(episodes, std::greater(), &Incident::began);
        std::vector<Incident> merged;
        for (auto& next : episodes) {
            if (merged.empty() || merged.back().ended - next.began > calibration::same_incident_gap) {
                merged.push_back(std::move(next));
            } else {
                merged.back().ended = std::min(merged.back().ended, next.ended);
                merged.back().findings.push_back(next.findings.front());
            }
        }
        episodes = std::move(merged);
    }
    return all;
}

// What a part stands for in a proof. A PCIe link is no item of it, but the GPUs and RNICs behind the link are.
std::set<Component> items_of(const Component& part, const std::vector<Incident>& incidents) {
    if (!part.is(Component::pcie)) return {part};
    std::set<Component> devices;
    for (const auto& incident : incidents) {
        for (const auto* const finding : incident.findings) {
            for (const auto& device : finding->affected) {
                if (device.is(Component::gpu) || device.is(Component::rnic)) devices.insert(device);
            }
        }
    }
    return devices;
}

// The parts that are identical to one, itself among them: of its kind, and with the same kinds of device behind them.
class IdenticalParts {
  public:
    IdenticalParts(const Component& part, const Incidents& all, const Proof& proof) {
        const auto kinds = kinds_among(items_of(part, all.at(part)));
        for (const auto& [other, incidents] : all) {
            if (!other.is(part.kind())) continue;
            if (auto items = items_of(other, incidents); kinds_among(items) == kinds)
                with_incidents_.emplace_back(&incidents, std::move(items));
        }
        for (const auto& item : proof) items_in_scope_ += kinds.count(item.component.kind());
    }

    // A switch that restarts, or a driver that is reloaded, takes most of them at once.
    bool share(const Incident& incident) const {
        const auto coincides = [&](const Incident& other) {
            return std::chrono::abs(other.began - incident.began) <= calibration::shared_incident_gap;
        };
        std::size_t parts = 0;
        std::set<Component> hit;
        for (const auto& [incidents, items] : with_incidents_) {
            if (std::ranges::none_of(*incidents, coincides)) continue;
            ++parts;
            hit.insert(items.begin(), items.end());
        }
        return parts > 1 && 2 * hit.size() > items_in_scope_;
    }

  private:
    static std::set<Component::Kind> kinds_among(const std::set<Component>& items) {
        std::set<Component::Kind> kinds;
        for (const auto& item : items) kinds.insert(item.kind());
        return kinds;
    }

    std::vector<std::pair<const std::vector<Incident>*, std::set<Component>>> with_incidents_;
    std::size_t items_in_scope_ = 0;
};

std::size_t separate_times(const std::vector<Incident>& incidents) {
    std::size_t times = 0;
    std::optional<Seconds> counted;
    for (const auto& incident : incidents) {
        if (incident.began >= calibration::recurring_fail_window ||
            (counted && *counted - incident.began < calibration::separate_incident_gap))
            continue;
        counted = incident.began;
        ++times;
    }
    return times;
}

std::optional<Finding> recurrence_of(const Component& part, const std::vector<Incident>& incidents) {
    if (incidents.size() < calibration::recurring_times) return std::nullopt;
    const auto quiet = std::max(incidents.back().ended, Seconds{});
    if (quiet >= calibration::recurring_warn_hold) return std::nullopt;
    const bool fails =
        quiet < calibration::recurring_fail_hold && separate_times(incidents) >= calibration::recurring_times;

    auto finding = finding_on({part}, Code::part_recurring, fails ? Severity::fail : Severity::warn, "", "");
    std::vector<std::string> codes;
    for (const auto& incident : incidents) {
        for (const auto* const seen : incident.findings) {
            add_once(codes, std::string(seen->code.name()));
            for (const auto& suspect : seen->suspects) add_once(finding.suspects, suspect);
            for (const auto& device : seen->affected) add_once(finding.affected, device);
        }
    }
    const auto span = age_text(incidents.front().began - incidents.back().began);
    finding.headline = fmt::format("{} keeps failing: {} times in {}", part.name(), incidents.size(), span);
    finding.message =
        fmt::format("{} has failed {} times in {} ({}), and recovered in between. The last time was {} ago.",
                    part.name(), incidents.size(), span, listed(codes), age_text(quiet));
    finding.action = fmt::format(
        "Reseat the part, and replace it if that does not help. After the repair, run `hostprobe history --repaired "
        "{}`. Otherwise this {} once the part has been healthy for {}.",
        part.name(), fails ? "becomes a warning" : "clears",
        age_text(fails ? calibration::recurring_fail_hold : calibration::recurring_warn_hold));
    finding.evidence = {{"times", static_cast<std::int64_t>(incidents.size())}, {"codes", codes}};
    return finding;
}

bool is_in_scope(const Finding& finding, const Proof& proof) {
    return std::ranges::any_of(proof, [&](const ProofItem& item) {
        return finding.suspect(item.component) || contains(finding.affected, item.component);
    });
}

}  // namespace

std::vector<Finding> recurring_faults(const History& history, const Proof& proof, const Timestamp& now) {
    const auto all = incidents_in(history, now);
    std::vector<Finding> findings;
    for (const auto& of_part : all) {
        if (of_part.second.size() < calibration::recurring_times) continue;
        auto own = of_part.second;
        const IdenticalParts identical(of_part.first, all, proof);
        std::erase_if(own, [&](const Incident& incident) { return identical.share(incident); });
        if (auto finding = recurrence_of(of_part.first, own); finding && is_in_scope(*finding, proof))
            findings.push_back(std::move(*finding));
    }
    return findings;
}

void add_known(Assessment& assessment, const std::vector<Finding>& known) {
    for (auto finding : known) {
        const auto repeats = [&](const Finding& own) { return same_event(own, finding); };
        const bool adds_to_alarm = finding.severity == Severity::info && finding.code.has(trait::about_wire);
        if (!adds_to_alarm && std::ranges::any_of(assessment.findings, repeats)) continue;
        mark_faulty(assessment.proof, finding);
        // The past clears no suspect of the present.
        if (const auto* const alarm =
                finding.suspects.empty() ? nullptr : alarm_on(assessment, finding.suspects.front())) {
            for (const auto& suspect : alarm->suspects) add_once(finding.suspects, suspect);
        }
        join(assessment, std::move(finding));
    }
}

}  // namespace hostprobe
