#include "agent/health/health_state.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "base/text/text.hpp"
#include "model/calibration.hpp"
#include "model/findings/one_line.hpp"

namespace hostprobe {
namespace {

constexpr std::array live_sources{LiveSource::devices, LiveSource::r2r, LiveSource::counters};
constexpr std::array live_tests{std::pair{Test::ports, "the host's devices"}, std::pair{Test::r2r, "the wires"},
                                std::pair{Test::counters, "the counters"}};  // by LiveSource

bool is_alarm(const Finding& finding) { return finding.severity != Severity::info; }

// A redirection may cost nothing, and a virtual link's registers mean nothing.
bool traffic_may_overrule(const Finding& finding) {
    return finding.code.has(trait::redirection | trait::link_register);
}

// Each source has already decided which of its own findings are one, so they are joined only with earlier sources'.
void merge(Assessment& whole, Assessment part) {
    std::vector<Finding> separate;
    for (auto& finding : part.findings) {
        const auto twin = std::ranges::find_if(whole.findings, [&](const Finding& known) {
            return known.code == finding.code && same_cause(known, finding);
        });
        if (twin != whole.findings.end()) {
            if (finding.severity > twin->severity) *twin = std::move(finding);
        } else if (auto* const alarm = finding.suspects.empty() ? nullptr : alarm_on(whole, finding.suspects.front())) {
            // Schedulers decide by the code that remains, so it must be the one that demands most. They follow
            // counted PCIe errors by their link, and must still see the other fault once a person has cleared those.
            const auto demands = [](const Finding& one) { return std::pair(one.needs_person(), one.is_certain()); };
            if (!finding.code.has(trait::counted) && demands(finding) > demands(*alarm)) std::swap(*alarm, finding);
            join(whole, std::move(finding));
        } else {
            separate.push_back(std::move(finding));
        }
    }
    whole.add({std::move(separate)});
    for (auto& gap : part.not_checked) {
        // Only so that no line is shown twice.
        const auto same = [&](const NotChecked& known) {
            return known.what == gap.what && known.blocks_pass >= gap.blocks_pass;
        };
        if (std::ranges::none_of(whole.not_checked, same)) whole.not_checked.push_back(std::move(gap));
    }
    whole.add({{}, {}, std::move(part.readings)});
}

}  // namespace

HealthState::HealthState(ServeSettings settings, Clock::time_point now)
    : settings_(std::move(settings)),
      check_alarms_(
          {.occurrences_to_raise = calibration::checks_to_raise_alarm,
           .recurrence_window = std::max(calibration::least_recurrence_window,
                                         calibration::recurrence_window_checks * settings_.full_check_interval),
           .recurrence_hold = calibration::recurrence_hold_checks * settings_.full_check_interval}),
      proofs_(settings_.full_check_lifetime()) {
    reset_live(now);
}

void HealthState::reset_live(Clock::time_point now) {
    live_.assign(live_tests.size(), {AlarmLatch({.time_to_clear = settings_.clear}), now, now});
}

bool HealthState::has_current_check(Clock::time_point now) const {
    return held_ && now - held_kept_up_ <= settings_.full_check_lifetime();
}

Seconds HealthState::longest_silence(LiveSource source) const {
    const auto between_readings = settings_.counter_interval * (settings_.skips_quiet_counters() ? 2 : 1);
    return settings_.stall + (source == LiveSource::r2r ? Seconds{} : between_readings);
}

bool HealthState::is_stalled(LiveSource source, Clock::time_point now) const {
    return now - live_.at(static_cast<std::size_t>(source)).heard > longest_silence(source);
}

// It could not pass, whatever it found.
bool HealthState::is_partial(const FullCheck& check, Clock::time_point now) const {
    return std::ranges::any_of(check.assessment.not_checked, [&](const NotChecked& gap) {
        return gap.blocks_pass && !proofs_.make_up_for(gap, now);
    });
}

void HealthState::note_overruled(const FullCheck& check) {
    if (!left_to_traffic_) return;
    const auto& found = check.assessment.findings;
    std::erase_if(*left_to_traffic_,
                  [&](const Finding& left) { return has_twin(found, left) || check.disproves({left}); });
    std::ranges::copy_if(found, std::back_inserter(*left_to_traffic_), [](const Finding& finding) {
        return traffic_may_overrule(finding) && finding.severity != Severity::fail;
    });
    live_.at(static_cast<std::size_t>(LiveSource::devices)).latch.forget([&](const AlarmLatch::Alarm& alarm) {
        return has_twin(*left_to_traffic_, alarm.finding);
    });
}

bool HealthState::add_full_check(FullCheck check, Clock::time_point now) {
    check_alarms_.update(check.assessment, now, [&](const Sighting& sighting) { return check.disproves(sighting); });
    note_overruled(check);
    any_check_ = true;
    const bool partial = is_partial(check, now);
    const bool newly_partial = !std::exchange(last_was_partial_, partial) && partial;
    const bool had_current = has_current_check(now);
    const auto is_new = [&](const AlarmLatch::Alarm& alarm) { return alarm.seen == now; };
    // A worse result replaces the current one only when a second check confirms it.
    const bool unconfirmed = (newly_partial && had_current) || std::ranges::any_of(check_alarms_.unconfirmed(), is_new);
    if (!unconfirmed) {
        proofs_.add(check.assessment, now);
        held_ = {std::make_shared<const FullCheck>(std::move(check)), now};
        held_kept_up_ = now;
        busy_probe_notes_.clear();
    }
    return newly_partial || !check_alarms_.settled();
}

bool HealthState::add_busy_probe(const FullCheck& probe, Clock::time_point now) {
    const auto disproves = [&](const Sighting& sighting) { return sighting.brief && probe.disproves(sighting); };
    check_alarms_.update(probe.assessment, now, disproves, true);
    busy_probe_notes_ = probe.assessment.findings;
    std::erase_if(busy_probe_notes_, is_alarm);
    busy_probe_at_ = now;
    return std::ranges::any_of(check_alarms_.unconfirmed(), [&](const auto& alarm) { return alarm.seen == now; });
}

void HealthState::add_certain(const FullCheck& check, Clock::time_point now) {
    auto certain = check.assessment;
    std::erase_if(certain.findings, std::not_fn(&Finding::is_certain));
    check_alarms_.update(certain, now, [](const Sighting&) { return false; });
}

bool HealthState::add_audit(Assessment audit, Clock::time_point now, const Components& full_links) {
    // The audit is all the test that these need, so a repair shows while a job keeps checks away.
    check_alarms_.update({}, now, [&](const Sighting& sighting) {
        const auto& finding = sighting.finding;
        if (finding.code.has(trait::link_register) && finding.severity == Severity::fail)
            return std::ranges::all_of(finding.suspects, [&](auto& link) { return contains(full_links, link); });
        return finding.code.has(trait::about_port) && disproves(audit.proof, finding);
    });
    if (!left_to_traffic_)
        std::ranges::copy_if(audit.findings, std::back_inserter(left_to_traffic_.emplace()), traffic_may_overrule);
    std::erase_if(audit.findings, [&](const Finding& finding) { return has_twin(*left_to_traffic_, finding); });
    const auto known = live_alarms();
    const bool to_weigh = std::ranges::any_of(audit.findings, [&](const Finding& finding) {
        return traffic_may_overrule(finding) && !has_twin(known, finding);
    });
    audited_parts_ = std::exchange(audit.proof, {});
    add_sample(LiveSource::devices, std::move(audit), now);
    return to_weigh;
}

void HealthState::watch_beside_job(Clock::time_point now) {
    // No traffic will weigh what the first audit found.
    if (!any_check_) left_to_traffic_.emplace();
    if (std::ranges::any_of(live_sources, [&](LiveSource source) { return is_stalled(source, now); })) return;
    if (has_current_check(now)) held_kept_up_ = now;
    proofs_.keep_up(now);
}

void HealthState::add_sample(LiveSource source, Assessment sample, Clock::time_point now, bool disturbed) {
    auto& live = live_.at(static_cast<std::size_t>(source));
    if (disturbed) {
        std::erase_if(sample.findings, [](const Finding& finding) {
            return finding.default_severity.value_or(finding.severity) != Severity::fail;
        });
    }
    live.latch.update(sample, now, [&](const Sighting& sighting) {
        const auto missed_it = [&](const NotChecked& gap) {
            const auto is_named = [&](const Component& part) { return names_part(sighting.finding, part); };
            return gap.blocks_pass && (gap.components.empty() || std::ranges::any_of(gap.components, is_named));
        };
        return !disturbed && std::ranges::none_of(sample.not_checked, missed_it);
    });
    std::erase_if(sample.findings, is_alarm);
    proofs_.doubt(live.latch.raised());
    // Anything may have come and gone while nobody looked.
    if (now - live.heard_in_full > longest_silence(source)) proofs_.doubt_all();
    if (std::ranges::none_of(sample.not_checked, &NotChecked::blocks_pass)) live.heard_in_full = now;
    live.last = std::move(sample);
    live.heard = now;
}

void HealthState::invalidate_full_check(std::string why, const std::vector<Finding>& about) {
    about.empty() ? proofs_.clear() : proofs_.forget(about);
    held_.reset();
    busy_probe_notes_.clear();
    why_no_check_ = std::move(why);
    last_was_partial_ = false;
}

void HealthState::set_paused(bool paused, Clock::time_point now) {
    paused_ = paused;
    invalidate_full_check("no full check has finished since the agent was paused");
    reset_live(now);
}

void HealthState::clear_lasting_alarms() {
    check_alarms_.forget([](const AlarmLatch::Alarm& alarm) {
        return alarm.recurring || std::ranges::any_of(alarm.sightings, &Finding::needs_person, &Sighting::finding);
    });
    invalidate_full_check("no full check has finished since faults were cleared");
}

bool HealthState::full_check_found_trouble() const {
    return !check_alarms_.raised().empty() || proofs_.any_has_failed() ||
           (held_ && held_->check->assessment.verdict() > Verdict::warn);
}

std::vector<Finding> HealthState::live_alarms() const {
    Assessment all;
    for (const auto& live : live_) all.add({live.latch.raised()});
    return all.findings;
}

Assessment HealthState::assess_full_check(Clock::time_point now, const std::string& obstacle) const {
    Assessment result{check_alarms_.raised()};
    const bool current = has_current_check(now);
    for (const auto& alarm : check_alarms_.unconfirmed()) {
        const bool overdue = alarm.finding.severity == Severity::fail &&
                             now - alarm.seen > calibration::longest_unconfirmed_failure + settings_.confirm;
        const auto where = name_or_count(alarm.finding.suspects);
        result.not_checked.push_back(
            {Test::alarm, Reason::pending, "a possible fault" + (where.empty() ? "" : " at " + where),
             fmt::format("it awaits a second check. The first found: {}", alarm.finding.headline),
             overdue || !current});
    }
    if (!current) {
        const auto why =
            held_ ? fmt::format("the last full check is too old to trust ({:.0f} s)", Seconds(now - held_->at).count())
                  : why_no_check_;
        result.not_checked.push_back(
            {Test::host, held_ ? Reason::stale : Reason::pending, "RDMA paths",
             obstacle.empty() ? why : obstacle + ". The agent waits for an idle host, and " + why, true});
    } else if (!obstacle.empty()) {
        result.not_checked.push_back(
            {Test::host, Reason::in_use, "RDMA paths since the last full check",
             obstacle + ". Parts that passed then count as healthy while they show no trouble"});
    }
    if (held_) {
        auto rest = held_->check->assessment;
        std::erase_if(rest.findings, is_alarm);
        for (auto& gap : rest.not_checked) gap.blocks_pass &= !proofs_.make_up_for(gap, now);
        result.add(std::move(rest));
    }
    if (now - busy_probe_at_ <= settings_.full_check_interval) merge(result, {busy_probe_notes_});
    return result;
}

Assessment HealthState::assess_live(LiveSource source, Clock::time_point now) const {
    const auto& live = live_.at(static_cast<std::size_t>(source));
    const auto silence = Seconds(now - live.heard);
    const bool stalled = is_stalled(source, now);
    Assessment result{live.latch.raised()};
    if (live.last && !stalled) {
        result.add(*live.last);
    } else {
        const auto [test, name] = live_tests.at(static_cast<std::size_t>(source));
        result.not_checked.push_back({test, stalled ? Reason::no_answer : Reason::pending, name,
                                      stalled
                                          ? fmt::format("no answer for {:.0f} s; a driver may hang", silence.count())
                                          : "the agent has not taken its first reading yet",
                                      true});
    }
    return result;
}

// Only a full check proves a part, and only an alarm that stands makes one faulty.
void HealthState::settle_parts(Assessment& whole, Clock::time_point now) const {
    auto& proof = whole.proof =
        held_ && !held_->check->assessment.proof.empty() ? held_->check->assessment.proof : audited_parts_;
    const bool proves = has_current_check(now) && !held_->check->assessment.proof.empty();
    for (const auto& finding : whole.findings) {
        if (finding.severity != Severity::fail || !finding.code.has(trait::about_absent_device)) continue;
        for (const auto& part : finding.suspects) {
            if (!lists(proof, part)) proof.push_back({part});
        }
    }
    const auto why_unproven = paused_                  ? Reason::paused
                              : !held_                 ? Reason::pending
                              : has_current_check(now) ? Reason::unfinished
                                                       : Reason::stale;
    Components unproven;
    for (auto& item : proof) {
        const auto fails_it = [&](const Finding& finding) {
            return finding.severity == Severity::fail && names_part(finding, item.component);
        };
        if (std::ranges::any_of(whole.findings, fails_it)) {
            item = {item.component, ProofState::faulty};
        } else if (auto proven = proofs_.find(item.component, now)) {
            item = std::move(*proven);
        } else if (!proves || item.state != ProofState::untested) {
            item = {item.component, ProofState::untested, {}, proves ? Reason::stale : why_unproven};
        }
        if (item.state == ProofState::untested) unproven.push_back(item.component);
    }
    if (!unproven.empty() && std::ranges::none_of(whole.not_checked, &NotChecked::blocks_pass))
        whole.not_checked.push_back(
            {Test::traffic, Reason::stale, listed(names_of(unproven)),
             "not retested since showing trouble or going unmonitored. The next full check does that", true, unproven});
}

Assessment HealthState::assess(Clock::time_point now, const std::string& obstacle, std::vector<Finding> held) const {
    Assessment whole{std::move(held)};
    if (paused_) {
        whole.not_checked.push_back(
            {Test::host, Reason::paused, "the host", "the agent is paused. Run `hostprobe resume`", true});
    } else {
        auto checked = assess_full_check(now, obstacle);
        whole.not_checked = std::exchange(checked.not_checked, {});
        merge(whole, std::move(checked));
        for (const auto source : live_sources) merge(whole, assess_live(source, now));
    }
    settle_parts(whole, now);
    return whole;
}

}  // namespace hostprobe
