#include "model/config/policy.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <iterator>
#include <utility>

#include "base/text/text.hpp"
#include "model/report/names.hpp"

namespace hostprobe {
namespace {

// A name stands for itself with any domain. An IP address has no domain.
bool is_same_host(std::string_view one, std::string_view other) {
    if (one.size() > other.size()) std::swap(one, other);
    return one == other || (other.starts_with(one) && other[one.size()] == '.' &&
                            std::isdigit(static_cast<unsigned char>(other.back())) == 0);
}

bool selects_all(const HostSelector& selector, const std::vector<HostKey>& hosts) {
    return selector.is_for_all() ||
           (!hosts.empty() && std::ranges::all_of(hosts, [&](const HostKey& host) { return selector.selects(host); }));
}

// A device and the link above it are one part to whoever replaces it. In a fleet, a name without a host is any host's.
bool stands_for(const Component& named, const Component& suspect) {
    const auto name = lower_case(named.name());
    const auto whole = lower_case(suspect.name());
    if (named.is(Component::host)) return suspect.is(Component::host) && is_same_host(name, whole);
    if (name == whole || name == lower_case(fmt::format("{}:{}", suspect.kind_name(), suspect.id()))) return true;
    const auto is_link_of = [](const Component& link, const Component& device) {
        const auto address = device.address();
        return link.is(Component::pcie) && (device.is(Component::gpu) || device.is(Component::rnic)) && address &&
               link.address() == address->function_zero();
    };
    return is_link_of(named, suspect) || is_link_of(suspect, named);
}

bool names_suspect(const WaiverRule& rule, const Component& suspect) {
    return rule.suspects.empty() ||
           std::ranges::any_of(rule.suspects, [&](const Component& named) { return stands_for(named, suspect); });
}

void add_note(Finding& finding, const std::string& note) {
    if (finding.message.find(note) == std::string::npos) finding.message += (finding.message.empty() ? "" : " ") + note;
}

std::string as_sentence(const std::string& text) { return text.ends_with('.') ? text : text + '.'; }

void set_site_severity(const FindingPolicy& policy, Finding& finding, const std::vector<HostKey>& hosts) {
    if (finding.default_severity) return;
    auto severity = finding.severity;
    for (const auto& rule : policy.severities) {
        const bool fits = rule.from ? rule.from == finding.severity : finding.severity != Severity::info;
        if (rule.code == finding.code && fits && selects_all(rule.selector, hosts)) severity = rule.to;
    }
    if (severity == finding.severity) return;
    add_note(finding, fmt::format("The configuration changes its severity from {} to {}.", word_for(finding.severity),
                                  word_for(severity)));
    finding.default_severity = std::exchange(finding.severity, severity);
}

// Every suspect needs a waiver, since the fault may lie with any. Several waivers may share them out.
void waive(const FindingPolicy& policy, Finding& finding, const std::vector<HostKey>& hosts) {
    std::vector<const WaiverRule*> rules;
    for (const auto& rule : policy.waivers) {
        if (rule.code == finding.code && selects_all(rule.selector, hosts)) rules.push_back(&rule);
    }
    if (rules.empty() || finding.severity == Severity::info) return;
    std::ranges::stable_sort(rules, std::greater(), [](const WaiverRule* rule) { return rule->waiver.end; });

    const Waiver* first_to_end = nullptr;
    Components left;
    for (const auto& suspect : finding.suspects.empty() ? Components{Component()} : finding.suspects) {
        const auto rule = std::ranges::find_if(rules, [&](const auto* one) { return names_suspect(*one, suspect); });
        if (rule == rules.end()) {
            left.push_back(suspect);
        } else if (first_to_end == nullptr || (*rule)->waiver.end < first_to_end->end) {
            first_to_end = &(*rule)->waiver;
        }
    }
    if (first_to_end == nullptr) return;
    const auto& [reason, until, end] = *first_to_end;
    if (policy.now >= end) {
        add_note(finding,
                 fmt::format("Its waiver expired after {}, and no longer applies: {}", until, as_sentence(reason)));
        finding.evidence["waiver_expired"] = until;
    } else if (!left.empty()) {
        add_note(finding, fmt::format("It is not waived, because no waiver names {}.", listed(names_of(left))));
    } else {
        add_note(finding, fmt::format("Waived until {}: {}", until, as_sentence(reason)));
        finding.waiver = *first_to_end;
        finding.default_severity = finding.default_severity.value_or(finding.severity);
        finding.severity = Severity::info;
    }
}

}  // namespace

bool matches_any(const std::vector<std::string>& patterns, const std::string& text) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
        return lower_case(pattern) == lower_case(text) || ::fnmatch(pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
    });
}

bool HostSelector::selects(const HostKey& host) const {
    if (!models.empty() && (host.model.empty() || !matches_any(models, host.model))) return false;
    const auto name = lower_case(host.name);
    const auto label = name.substr(0, name.find('.'));
    for (auto listed_name = std::ranges::lower_bound(hosts, label);
         listed_name != hosts.end() && listed_name->starts_with(label); ++listed_name) {
        if (is_same_host(*listed_name, name)) return true;
    }
    return hosts.empty();
}

std::vector<Finding> apply_policy(const FindingPolicy& policy, Finding& finding, const std::vector<HostKey>& hosts) {
    if (finding.waiver) {
        finding.severity = std::exchange(finding.default_severity, {}).value_or(finding.severity);
        finding.waiver.reset();
    }
    set_site_severity(policy, finding, hosts);
    waive(policy, finding, hosts);

    std::vector<Finding> released;
    for (auto* const list : {&finding.joined, &finding.explained}) {
        for (auto& other : std::exchange(*list, {})) {
            std::ranges::move(apply_policy(policy, other, hosts), std::back_inserter(released));
            const bool hidden =
                other.severity > finding.severity && (finding.default_severity || other.default_severity);
            (hidden || other.waiver ? released : *list).push_back(std::move(other));
        }
    }
    return released;
}

void apply_policy(const FindingPolicy& policy, std::vector<Finding>& findings) {
    if (policy.empty()) return;
    std::vector<Finding> released;
    for (auto& finding : findings) std::ranges::move(apply_policy(policy, finding), std::back_inserter(released));
    std::ranges::move(released, std::back_inserter(findings));
    // Two sources may have seen the same, and `join` leaves information apart.
    for (auto finding = findings.begin(); finding != findings.end();) {
        const bool repeats = finding->waiver && std::any_of(findings.begin(), finding, [&](const Finding& earlier) {
                                 return earlier.waiver && earlier.code == finding->code &&
                                        earlier.suspects == finding->suspects && earlier.headline == finding->headline;
                             });
        finding = repeats ? findings.erase(finding) : finding + 1;
    }
}

void apply_policy(const FindingPolicy& policy, Assessment& assessment) {
    if (policy.empty()) return;
    apply_policy(policy, assessment.findings);
    for (const auto& finding : assessment.findings) mark_faulty(assessment.proof, finding);
}

void note_unusable_parts(Test test, Assessment& assessment) {
    for (const auto& finding : assessment.findings) {
        if (finding.default_severity != Severity::fail || !finding.code.has(trait::blocks_r2r)) continue;
        assessment.not_checked.push_back(
            {test, Reason::faulty, listed(names_of(finding.suspects)), finding.headline, true, finding.suspects});
    }
}

}  // namespace hostprobe
