#include "agent/host/part_lookup.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/files/kernel_files.hpp"
#include "base/process/detached.hpp"
#include "collectors/part_identity.hpp"
#include "formats/state/topics.hpp"
#include "pcie/classify.hpp"
#include "pcie/registers.hpp"

namespace hostprobe {
namespace {

constexpr Seconds longest_vpd_wait{1};
constexpr Seconds time_to_report{0.5};

// The read-only fields come first.
std::string read_start_of_vpd(const std::string& file) { return kernel_files::bytes(file, 1024).value_or(""); }

// The RNICs that the report's alarms name, themselves or by a port.
std::set<Component> suspected_cards(const Report& report, const PartIdentities& known) {
    std::set<Component> cards;
    for (const auto& part : parts_behind(hardware_suspects(report.assessment), known))
        cards.insert(part.card.empty() ? part.component : Component::parse(part.card));
    return cards;
}

// Which parts answered differs from command to command, and must not make each run write the file.
HostIdentity as_kept(HostIdentity identity) {
    for (auto& entry : identity.parts) entry.second.remembered = false;
    return identity;
}

}  // namespace

Components hardware_suspects(const Assessment& assessment) {
    Components suspects;
    for (const auto& finding : assessment.findings) {
        if (finding.severity != Severity::info && finding.code.has(trait::hardware))
            suspects.insert(suspects.end(), finding.suspects.begin(), finding.suspects.end());
    }
    return suspects;
}

PartLookup::PartLookup(State* state, std::string root, VpdReader reader)
    : state_(state), root_(std::move(root)), reader_(reader ? std::move(reader) : read_start_of_vpd) {
    if (state_ != nullptr) kept_ = state_->load(topics::parts);
}

void PartLookup::ask_unknown_cards(const Host& host, const PartIdentities& known,
                                   const std::function<bool(const Rnic&)>& is_wanted) {
    for (const auto& rnic : host.rnics) {
        const auto card = known.find(component::rnic(rnic));
        const auto* const function = host.find(rnic.address);
        if (card == known.end() || asked_.contains(card->first) || function == nullptr || function->gone ||
            function->virtual_function || !is_wanted(rnic))
            continue;
        if (!card->second.serial.empty() && !card->second.remembered) continue;
        auto answer = start_detached(
            [reader = reader_, file = function_folder(root_, function->address) + "/vpd"] { return reader(file); });
        if (!answer.valid()) return;  // a later run asks again
        asked_.emplace(card->first, std::move(answer));
    }
}

void PartLookup::begin(const Host& host, const Scope& scope) {
    ask_unknown_cards(host, with_memory(read_host_identity(host, root_), kept_).parts,
                      [&](const Rnic& rnic) { return rnic.serves_jobs() && scope.has(rnic); });
}

void PartLookup::finish(Report& report, Wait wait, Clock::time_point deadline) {
    auto seen = read_host_identity(report.host, root_);
    for (const auto& [name, part] : report.identity.parts) fill_empty_texts(seen.parts[name], part);
    const auto suspects = suspected_cards(report, seen.parts);
    const auto is_awaited = [&](const Component& card) { return wait == Wait::for_all || suspects.contains(card); };
    ask_unknown_cards(report.host, with_memory(seen, kept_).parts,
                      [&](const Rnic& rnic) { return is_awaited(component::rnic(rnic)); });

    const auto until = std::min(after(Clock::now(), longest_vpd_wait), after(deadline, -time_to_report));
    for (auto& [card, answer] : std::exchange(asked_, {})) {
        const auto part = seen.parts.find(card);
        if (part == seen.parts.end() ||
            answer.wait_until(is_awaited(card) ? until : Clock::now()) != std::future_status::ready)
            continue;
        auto fields = parse_vpd(answer.get());
        part->second.serial = kernel_files::printable(fields["SN"]);
        part->second.part_number = kernel_files::printable(fields["PN"]);
    }
    report.identity = with_memory(seen, kept_);
    name_parts(report.assessment.findings, report.identity.parts);
    if (state_ != nullptr && as_kept(report.identity) != kept_)
        state_->update(topics::parts, [&](HostIdentity& kept) { kept = as_kept(with_memory(seen, kept)); });
}

}  // namespace hostprobe
