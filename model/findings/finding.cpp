#include "model/findings/finding.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "model/findings/one_line.hpp"
#include "model/host/labels.hpp"

namespace hostprobe {
namespace {

// Each of its suspects has the wrong setting, so another finding cannot narrow them down.
bool is_shared_setting(const Finding& finding) {
    return finding.suspects.size() > 1 && finding.code.has(trait::shared_setting);
}

bool stay_apart(const Finding& wide, const Finding& other) {
    return is_shared_setting(wide) && other.severity >= wide.severity;
}

}  // namespace

std::string Shortfall::text() const { return figure(measured) + " of " + figure(expected) + " Gb/s"; }

void Finding::shorten_headline() {
    if (headline.size() > headline_bytes) headline = one_line(*this);
}

void mark_faulty(Proof& proof, const Finding& finding) {
    if (finding.severity != Severity::fail) return;
    for (auto& item : proof) {
        if (finding.suspect(item.component) || contains(finding.affected, item.component))
            item = {item.component, ProofState::faulty};
    }
}

void Assessment::add(Assessment other) {
    std::move(other.findings.begin(), other.findings.end(), std::back_inserter(findings));
    std::move(other.not_checked.begin(), other.not_checked.end(), std::back_inserter(not_checked));
    std::move(other.readings.begin(), other.readings.end(), std::back_inserter(readings));
    std::ranges::move(other.proof, std::back_inserter(proof));
}

Verdict Assessment::verdict() const {
    const auto has = [&](Severity severity) { return std::ranges::count(findings, severity, &Finding::severity) > 0; };
    const auto some_part_is = [&](ProofState state) { return std::ranges::count(proof, state, &ProofItem::state) > 0; };
    if (has(Severity::fail) || some_part_is(ProofState::faulty)) return Verdict::fail;
    if (some_part_is(ProofState::untested) || std::ranges::any_of(not_checked, &NotChecked::blocks_pass))
        return Verdict::unknown;
    return has(Severity::warn) ? Verdict::warn : Verdict::pass;
}

void name_parts(std::vector<Finding>& findings, const PartIdentities& known) {
    for (auto& finding : findings) {
        if (finding.code.has(trait::hardware) && (!known.empty() || finding.parts.empty()))
            finding.parts = parts_behind(finding.suspects, known);
    }
}

Finding* alarm_on(Assessment& assessment, const Component& component) {
    const auto rank = [](const Finding& finding) { return std::pair(finding.severity, !is_shared_setting(finding)); };
    Finding* worst = nullptr;
    for (auto& finding : assessment.findings) {
        if (finding.severity == Severity::info || !finding.suspect(component)) continue;
        if (worst == nullptr || rank(finding) > rank(*worst)) worst = &finding;
    }
    return worst;
}

void join(Assessment& assessment, Finding finding) {
    auto* const alarm = finding.suspects.empty() ? nullptr : alarm_on(assessment, finding.suspects.front());
    if (alarm == nullptr || finding.waiver || stay_apart(*alarm, finding) || stay_apart(finding, *alarm)) {
        assessment.findings.push_back(std::move(finding));
        return;
    }
    // The worse of the two gives the code and the headline.
    const auto rank = [](const Finding& one) {
        return std::pair(one.severity, one.needs_person() && !one.code.has(trait::counted));
    };
    if (rank(finding) > rank(*alarm)) std::swap(*alarm, finding);
    std::ranges::move(std::exchange(finding.joined, {}), std::back_inserter(alarm->joined));
    std::ranges::move(std::exchange(finding.explained, {}), std::back_inserter(alarm->explained));
    if (finding.severity != Severity::info) alarm->joined.push_back(finding);
    alarm->message += " " + finding.message;
    alarm->evidence.merge(finding.evidence);
    if (finding.severity == Severity::info || is_shared_setting(*alarm)) return;

    std::erase_if(alarm->suspects, [&](const auto& name) { return !finding.suspect(name); });
    for (const auto& device : finding.affected) add_once(alarm->affected, device);
}

}  // namespace hostprobe
