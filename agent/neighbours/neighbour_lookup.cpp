#include "agent/neighbours/neighbour_lookup.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "agent/host/part_lookup.hpp"
#include "base/lists.hpp"
#include "base/process/detached.hpp"
#include "base/text/text.hpp"
#include "drivers/lldpd/lldpd.hpp"
#include "formats/state/neighbours.hpp"
#include "rules/neighbours/counting_end.hpp"

namespace hostprobe {
namespace {

constexpr Seconds longest_query{2};
constexpr Seconds time_for_the_rest{2};  // of the command, which looks up the other parts and reports
constexpr Seconds lldp_interval{32};     // IEEE 802.1AB's default of 30 s, with a margin

NeighbourPorts look_up(NeighbourPorts ports, const KnownNeighbours& known, NeighbourLookup::Options options) {
    read_links(ports);
    const auto is_wanted = [&](const NeighbourPort& port) {
        return options.ask_switches && (options.thorough || is_query_due(port, known));
    };
    ask_switches(ports, is_wanted, false, after(Clock::now(), longest_query));
    std::set<std::string> interfaces;
    for (const auto& port : ports) {
        if (!port.infiniband && port.may_ask) interfaces.insert(port.interfaces.begin(), port.interfaces.end());
    }
    auto senders = ask_lldpd(interfaces);
    take_lldp(ports, [&](const std::string& interface) { return senders[interface]; });
    return ports;
}

bool lacks_far_end(const NeighbourPort& port, const KnownNeighbours& known) {
    return port.may_ask && !port.answer.neighbour &&
           !value_at(known, port.key).value_or(KnownNeighbour{}).is_current(port.link_stamp);
}

NotChecked why_unknown(const NeighbourPort& port, bool ask_switches) {
    if (port.answer.gap) return *port.answer.gap;
    if (port.asked) return {Test::ports, Reason::unfinished, "", "the management query did not return in time"};
    if (!port.infiniband) {
        return {
            Test::ports, Reason::no_answer, "",
            "no switch was heard by LLDP. Run lldpd or the agent, or run `check --deep --timeout 60` as root, which "
            "waits for the switches' next frames"};
    }
    if (!ask_switches) return {Test::ports, Reason::not_asked, "", "r2r.ask_switches is off"};
    return {Test::ports, Reason::permission, "",
            "no /dev/infiniband/umad* can be opened. Load the module ib_umad, and run as root"};
}

// One for each cause.
std::vector<NotChecked> far_end_gaps(const NeighbourPorts& ports, const KnownNeighbours& known,
                                     NeighbourLookup::Options options) {
    std::map<std::string, std::pair<NotChecked, std::vector<std::string>>> causes;
    for (const auto& port : ports) {
        const bool lacks_errors = port.answer.neighbour && port.answer.gap;
        if (!lacks_errors && !(options.thorough && lacks_far_end(port, known))) continue;
        auto gap = why_unknown(port, options.ask_switches);
        gap.what = lacks_errors ? "the switch's error counters at the far end of " : "the switch at the far end of ";
        causes.try_emplace(gap.why, gap, std::vector<std::string>{}).first->second.second.emplace_back(port.wire.id());
    }
    return transformed(map_values(causes), [](auto cause) {
        cause.first.what += listed(cause.second);
        return cause.first;
    });
}

}  // namespace

void NeighbourLookup::begin(const Host& host, const Scope& scope) {
    auto ports = neighbour_ports(host, scope);
    known_ = state_.load(topics::neighbours);
    if (options_.thorough) {
        read_links(ports);
        listening_since_ = Clock::now();
        for (const auto& port : ports) {
            if (port.infiniband || !port.may_ask) continue;
            for (const auto& name : port.interfaces) {
                // Soft-RoCE mostly runs on virtual links, where no frame will come.
                if (listener_.listen(name, port.link_stamp) && !port.software) listened_.insert(port.wire);
            }
        }
    }
    answers_ = start_detached(
        [ports = std::move(ports), known = *known_, options = options_] { return look_up(ports, known, options); });
}

// A wait that cannot last a whole interval would only bring the command close to its deadline.
void NeighbourLookup::await_lldp(NeighbourPorts& ports, const KnownNeighbours& known, Clock::time_point deadline) {
    const auto until = after(listening_since_, lldp_interval);
    const auto is_awaited = [&](const NeighbourPort& port) {
        return listened_.contains(port.wire) && lacks_far_end(port, known);
    };
    for (Seconds patience{};; patience = until - Clock::now()) {
        listener_.receive(patience);
        take_lldp(ports, [&](const std::string& interface) { return listener_.heard_on(interface); });
        if (until > deadline || Clock::now() >= until || std::ranges::none_of(ports, is_awaited)) return;
    }
}

Assessment NeighbourLookup::finish(Report& report, const Scope& scope, Clock::time_point deadline) {
    deadline = after(deadline, -time_for_the_rest);
    const auto query_end = [&] { return std::min(deadline, after(Clock::now(), longest_query)); };
    auto known = known_ ? *known_ : state_.load(topics::neighbours);
    auto suspects = hardware_suspects(report.assessment);
    std::erase_if(suspects, [](const Component& suspect) { return !suspect.is(Component::wire); });
    const bool waits = options_.thorough || !suspects.empty();
    const bool answered =
        answers_.valid() && answers_.wait_until(waits ? query_end() : Clock::now()) == std::future_status::ready;
    const bool late = answers_.valid() && !answered && options_.ask_switches;
    if (!answered && !late && !waits && known.empty()) return {};
    auto ports = answered ? answers_.get() : neighbour_ports(report.host, scope);
    if (!answered) read_links(ports);
    // Otherwise each quick check would ask a silent switch again.
    for (auto& port : ports) port.asked |= late && port.infiniband && port.may_ask;

    // A switch that has just refused is left alone.
    const auto is_wanted = [&](const NeighbourPort& port) { return contains(suspects, port.wire) && !port.answer.gap; };
    remember_answers(ports, known, state_);
    if (options_.ask_switches && options_.read_errors && Clock::now() < deadline)
        ask_switches(ports, is_wanted, true, query_end());
    if (options_.thorough) await_lldp(ports, known, deadline);
    remember_answers(ports, known, state_);
    add_far_ends(report.identity, far_ends_of(ports, known));

    // Traffic that is reused brings its own gaps.
    Assessment added{.not_checked = known_ ? far_end_gaps(ports, known, options_) : std::vector<NotChecked>{}};
    for (const auto& port : ports) {
        if (const auto& answer = port.answer; answer.neighbour && answer.errors)
            added.findings.push_back(counting_end(port.wire, *answer.neighbour, *answer.errors));
    }
    return added;
}

}  // namespace hostprobe
