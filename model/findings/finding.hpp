#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/lists.hpp"
#include "model/findings/code.hpp"
#include "model/findings/not_checked.hpp"
#include "model/findings/proof.hpp"
#include "model/host/part_identity.hpp"

namespace hostprobe {

enum class Severity { info, warn, fail };
enum class Verdict { pass, warn, unknown, fail };  // each outranks those before it

using Fact = std::variant<bool, std::int64_t, double, std::string, std::vector<std::string>>;

// A rate that fell short of what was expected.
struct Shortfall {
    Gbps measured;
    Gbps expected;
    std::string probe;  // its label
    Direction direction = Direction::both;
    double share_of_time = 1;
    Components shared_parts;     // the memory nodes and socket links that all of its slow probes depend on
    bool fault_if_idle = false;  // other work is the only innocent cause that is left

    std::string text() const;  // "217 of 392 Gb/s"
};

// The site's acceptance of a finding.
struct Waiver {
    std::string reason;
    std::string until;             // its last day, or its last moment
    std::chrono::sys_seconds end;  // the first moment without it
};

struct Finding {
    static constexpr std::size_t headline_bytes = 80;  // what node-problem-detector keeps

    Code code;
    Severity severity = Severity::info;
    Components suspects;                   // most likely first
    std::string headline;                  // the report's summary when this finding leads
    std::string message;                   // what was measured, against what was expected
    std::string action;                    // empty for the catalogue's action
    std::map<std::string, Fact> evidence;  // for people and scripts; no rule reads it
    Components affected;                   // the devices that jobs should avoid

    // For the rules that follow. A report shows these only as evidence.
    std::optional<Shortfall> shortfall;
    std::vector<std::string> routers;  // the addresses that traces through a fault of the fabric show
    std::vector<Finding> joined;       // the alarms that `join` added to it, which the history lists apart
    bool received_damage = false;      // this host's own port counted errors in what it received

    std::vector<NamedPart> parts;  // no rule sets them: they follow from the suspects when a report is shown

    std::vector<Finding> explained;  // alarms that it is taken to be the cause of, which return if the site accepts it
    std::optional<Waiver> waiver;
    std::optional<Severity> default_severity;  // where the site has waived it or changed its severity

    // A warning that the site has raised rests on the site's word.
    bool fails_by_default() const {
        return severity == Severity::fail && default_severity.value_or(severity) == severity;
    }
    // It needs no second sighting, and no wrong threshold could have made it.
    bool is_certain() const { return fails_by_default() && code.has(trait::certain); }
    // It may return with no sign beforehand, so later passes do not clear it.
    bool needs_person() const { return fails_by_default() && code.has(trait::needs_person); }
    void shorten_headline();
    bool suspect(const Component& component) const { return contains(suspects, component); }
};

// A figure that is worth seeing or graphing whether or not it raises a finding.
struct Reading {
    std::string name;  // lower case, ending in its unit, as "pause_sent_ratio"
    Component component;
    double value = 0;
};

struct Assessment {
    std::vector<Finding> findings;
    std::vector<NotChecked> not_checked;
    std::vector<Reading> readings;
    Proof proof;

    void add(Assessment other);
    Verdict verdict() const;
};

using Facts = std::map<std::string, Fact>;

inline Finding finding_on(Components suspects, const Code& code, Severity severity, std::string headline,
                          std::string message, Facts evidence = {}, Components affected = {}) {
    return {code,
            severity,
            std::move(suspects),
            std::move(headline),
            std::move(message),
            "",
            std::move(evidence),
            std::move(affected)};
}

// For a rule that knows what is wrong before it knows whom to suspect.
inline Finding defect(const Code& code, Severity severity, std::string headline, std::string message,
                      Facts evidence = {}) {
    return finding_on({}, code, severity, std::move(headline), std::move(message), std::move(evidence));
}

// Gives each hardware finding the parts behind its suspects. With nothing known, a finding keeps those that it has.
void name_parts(std::vector<Finding>& findings, const PartIdentities& known);

// Marks the parts that a failure suspects or affects as faulty. Other findings change nothing.
void mark_faulty(Proof& proof, const Finding& finding);

// The worst alarm that suspects the component, or null.
Finding* alarm_on(Assessment& assessment, const Component& component);

// Adds a finding from a second source so that one cause stays one finding. Where an alarm already suspects its first
// suspect, that alarm takes its words, its evidence, the worse severity and, unless it is information, the suspects
// that both name.
void join(Assessment& assessment, Finding finding);

}  // namespace hostprobe
