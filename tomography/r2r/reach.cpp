#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/host/component.hpp"
#include "tomography/r2r/rails.hpp"

namespace hostprobe::r2r_rules {
namespace {

using Pairs = std::vector<const R2rPair*>;

bool touches(const R2rPair& pair, int end) { return pair.from == end || pair.to == end; }
int partner(const R2rPair& pair, int end) { return pair.from + pair.to - end; }

std::vector<int> ends_of(const Pairs& pairs) {
    std::set<int> ends;
    for (const auto* const pair : pairs) ends.insert({pair->from, pair->to});
    return {ends.begin(), ends.end()};
}

class Reach {
  public:
    explicit Reach(const Context& context) : context_(context), rails_(context), named_(context.end_count()) {
        const auto absent = [&](int end) { return context.end(end).down || !context.end(end).trouble.empty(); };
        for (const auto& pair : context.evidence.pairs) {
            const bool quiet = pair.silent || context.end(pair.from).silent || context.end(pair.to).silent;
            if (quiet && !absent(pair.from) && !absent(pair.to) && rails_.expected(pair)) broken_.push_back(&pair);
        }
    }

    std::vector<Finding> judge(std::vector<Uncovered>& uncovered) {
        for (int end = 0; end < context_.end_count(); ++end) {
            if (context_.is_local(end)) judge_end(end);
        }
        judge_lost_peers();
        for (int end = 0; end < context_.end_count(); ++end) {
            if (!context_.is_local(end)) judge_end(end);
        }
        for (int end = 0; end < context_.end_count(); ++end) judge_placement(end);
        while (!broken_.empty()) judge_group(take_group());
        judge_left_out();
        for (int end = 0; end < context_.end_count(); ++end) {
            const bool answered = std::ranges::any_of(
                context_.evidence.pairs, [&](const R2rPair& pair) { return pair.answered && touches(pair, end); });
            if (context_.is_local(end) && !named_[end] && !answered && context_.end(end).trouble.empty())
                uncovered.push_back({end, rails_.apart_by_design(end) && !rails_.misses_own_subnet(end)});
        }
        return std::move(findings_);
    }

  private:
    Pairs broken_at(int end) const {
        Pairs pairs;
        std::ranges::copy_if(broken_, std::back_inserter(pairs), [&](auto* pair) { return touches(*pair, end); });
        return pairs;
    }

    void add(Finding finding, const std::vector<int>& ends) {
        findings_.push_back(std::move(finding));
        for (const int end : ends) {
            named_[end] = true;
            std::erase_if(broken_, [&](auto* pair) { return touches(*pair, end); });
        }
    }

    void add_against(int end, Finding finding) { add(context_.against({end}, std::move(finding)), {end}); }

    static Facts counts_of(const Pairs& pairs) {
        std::int64_t sent = 0;
        std::int64_t lost = 0;
        std::int64_t unresolved = 0;
        for (const auto* const pair : pairs) {
            sent += pair->result.sent;
            lost += pair->result.lost;
            unresolved += pair->unresolved;
        }
        return {{"probes_sent", sent}, {"probes_lost", lost}, {"probes_unresolved", unresolved}};
    }

    Finding silence_of(int index, const Pairs& pairs) const {
        const auto& end = context_.end(index);
        auto others = ends_of(pairs);
        std::erase(others, index);
        const auto partners = context_.labels(others);
        auto facts = counts_of(pairs);
        // For a moment after its link returns, a port may send while its neighbours cannot reach it yet.
        if (end.sends != end.receives && (end.link_losses == 0 || context_.evidence.continuous)) {
            facts["dead_direction"] = end.sends ? "receive" : "send";
            const auto* const how = end.sends ? "sends but does not receive" : "receives but does not send";
            return defect(Code::wire_one_way, Severity::fail, fmt::format("is dead in one direction: it {}", how),
                          fmt::format("is dead in one direction: with {}, it {}.", partners, how), facts);
        }
        if (std::max(end.outages, end.link_losses) > 0 && !context_.evidence.continuous) {
            return defect(Code::wire_flapping, Severity::fail, "is flapping, and carries nothing now",
                          fmt::format("is flapping: it has stopped answering again, and {} get no answer.", partners),
                          facts);
        }
        const bool certain = std::ranges::any_of(pairs, [&](auto* pair) { return rails_.certain(*pair); });
        if (rails_.on_foreign_subnet(index)) {
            facts["network"] = end.network;
            return defect(Code::wire_wrong_network, certain ? Severity::fail : Severity::warn,
                          "is cabled to another network",
                          fmt::format("is on another network than {}: {}.", partners, end.network), facts);
        }
        // Separate fabrics often have the same default prefix and partition, and each a manager at LID 1.
        if (end.infiniband && !certain && !rails_.talking_alike(index).empty()) {
            return defect(Code::wire_silent, Severity::warn, "is up, but reaches none of the identical ports",
                          fmt::format("is up, but reaches none of {}, and never has. It may be on a fabric of its own.",
                                      partners),
                          facts);
        }
        return defect(Code::wire_silent, Severity::fail, "is up, but carries nothing",
                      fmt::format("is up, but carries nothing: no probe gets through to or from {}{}.", partners,
                                  certain ? "" : ", though identical ports answer each other"),
                      facts);
    }

    void judge_end(int index) {
        const auto& end = context_.end(index);
        if (end.down) {
            const bool again = end.link_losses > 1;
            return add_against(
                index, defect(again ? Code::wire_flapping : Code::wire_dead, Severity::fail,
                              again ? "is flapping, and has no link now" : "has no link",
                              again ? "is flapping, and has no link now." : "has no link, so no probe crosses it.",
                              {{"link_losses", end.link_losses}}));
        }
        const auto pairs = broken_at(index);
        // When all wires fall silent together, the first to be noticed must not be blamed.
        const auto is_alive = [&](const R2rPair* pair) {
            const int other = partner(*pair, index);
            return rails_.talks(other) && context_.end(other).silent_for < end.silent_for / 2;
        };
        if (end.silent && std::ranges::any_of(pairs, is_alive)) add_against(index, silence_of(index, pairs));
    }

    // A listed peer is meant to be reached. These answer over HTTP, and on no wire.
    void judge_lost_peers() {
        std::map<std::string, Pairs> by_peer;
        for (const auto& pair : context_.evidence.pairs) {
            if (!context_.is_local(pair) && !named_[pair.from] && context_.end(pair.from).trouble.empty())
                by_peer[context_.end(pair.to).peer].push_back(&pair);
        }
        const auto peers = by_peer.size();
        std::erase_if(by_peer, [&](const auto& peer) {
            return !std::ranges::all_of(peer.second, [&](auto* pair) { return context_.end(pair->to).silent; });
        });
        const bool all_of_several = peers > 1 && by_peer.size() == peers;
        const bool silent_inside = std::ranges::any_of(broken_, [&](auto* pair) {
            return context_.is_local(*pair) && context_.end(pair->from).silent && context_.end(pair->to).silent;
        });
        for (const auto& [peer, pairs] : by_peer) {
            std::vector<int> own;
            std::vector<int> theirs;
            for (const int end : ends_of(pairs)) (context_.is_local(end) ? own : theirs).push_back(end);
            std::erase_if(broken_, [&](auto* pair) { return contains(theirs, pair->to); });
            if (silent_inside || named_[own.front()] || (all_of_several && peer != by_peer.begin()->first)) continue;
            add_lost_peer(peer, pairs, own, theirs, all_of_several, peers == 1);
        }
    }

    void add_lost_peer(const std::string& peer, const Pairs& pairs, const std::vector<int>& own,
                       const std::vector<int>& theirs, bool all_of_several, bool only_peer) {
        const bool cleared = std::ranges::any_of(own, [&](int end) { return rails_.talks(end); });
        const auto whom = all_of_several ? "any peer" : peer;
        auto symptom =
            defect(Code::wire_unreachable, Severity::fail, "does not reach " + whom,
                   fmt::format("does not reach {}, though the agent there is running.", whom), counts_of(pairs));
        const bool wires_unlikely = !all_of_several && (cleared || own.size() > 1);
        // A test of the way to other hosts in which nothing got through has failed, whoever is at fault.
        if (wires_unlikely && only_peer && context_.evidence.main_test) {
            auto finding = context_.against_switch(own, symptom);
            finding.suspects.insert(finding.suspects.begin(), component::host(peer));
            finding.message += " That host's wires, or the fabric between the two, are at fault.";
            return add(std::move(finding), {});
        }
        if (wires_unlikely) {
            symptom.headline = "answers no probe on any of its ports";
            symptom.message =
                "answers no probe, nor does any other port of that host, though its agent is running. Its wires or the "
                "fabric between the two hosts are at fault.";
            auto finding = context_.against({theirs.front()}, symptom);
            finding.severity = Severity::warn;
            return add(std::move(finding), {});
        }
        if (own.size() > 1) return add(context_.against_switch(own, symptom), cleared ? std::vector<int>{} : own);
        if (std::ranges::any_of(pairs, &R2rPair::answered) || context_.end(own[0]).receives)
            symptom = silence_of(own[0], pairs);
        auto finding = context_.against(own, symptom);
        if (!all_of_several) {
            finding.suspects.push_back(component::host(peer));
            finding.message +=
                " No other pair shows that this wire works, so either host's wire, or the fabric, may be at fault.";
        }
        add(std::move(finding), own);
    }

    // A miscabled port misses all that it should reach, which still reach each other, and talks to others instead.
    void judge_placement(int index) {
        const auto reaches_expected = [&](int end) {
            return std::ranges::any_of(context_.evidence.pairs, [&](R2rPair pair) {
                const bool talks = touches(pair, end) && context_.talks(pair);
                pair.answered = false;
                return talks && rails_.certain(pair);
            });
        };
        const auto pairs = broken_at(index);
        if (pairs.empty() || !context_.is_local(index) || !rails_.talks(index) || reaches_expected(index) ||
            std::ranges::any_of(pairs, &R2rPair::answered) ||
            std::ranges::none_of(pairs, [&](auto* pair) { return reaches_expected(partner(*pair, index)); }))
            return;
        auto lost = ends_of(pairs);
        std::erase(lost, index);
        std::vector<int> found;
        for (const auto& pair : context_.evidence.pairs) {
            if (pair.from == index && context_.talks(pair)) found.push_back(pair.to);
        }
        add_against(index, defect(Code::wire_wrong_network, Severity::fail, "is cabled to another network",
                                  fmt::format("is cabled to another network: it should reach {}, and reaches {}.",
                                              context_.labels(lost), context_.labels(found)),
                                  counts_of(pairs)));
    }

    // Too many are silent for the others to outvote them, so they may be isolated rails. They also stay uncovered.
    void judge_left_out() {
        std::map<std::string, std::vector<int>> by_kind;
        for (int end = 0; end < context_.end_count(); ++end) {
            if (!named_[end] && rails_.is_left_out(end)) by_kind[context_.end(end).kind].push_back(end);
        }
        for (const auto& [kind, ends] : by_kind) {
            const auto talkers = rails_.talking_alike(ends.front());
            auto& finding = findings_.emplace_back(finding_on(
                transformed(ends, [&](int end) { return context_.component(end); }), Code::wire_silent, Severity::warn,
                fmt::format("{} of {} identical wires are up, but carry nothing", ends.size(),
                            ends.size() + talkers.size()),
                fmt::format(
                    "No probe has ever got through to or from {}, though the identical ports {} answer each other.",
                    context_.labels(ends), context_.labels(talkers))));
            for (const int end : ends) {
                if (const auto* const rnic = context_.rnic(end)) add_once(finding.affected, component::rnic(*rnic));
            }
        }
    }

    // The broken pairs that are joined to the first by their ends.
    Pairs take_group() {
        Pairs group;
        std::set<int> ends{broken_.front()->from};
        const auto take = [&](const R2rPair* pair) {
            if (!ends.contains(pair->from) && !ends.contains(pair->to)) return false;
            ends.insert({pair->from, pair->to});
            group.push_back(pair);
            return true;
        };
        while (std::erase_if(broken_, take) > 0) continue;
        return group;
    }

    void judge_group(const Pairs& pairs) {
        const auto ends = ends_of(pairs);
        const auto silent = std::ranges::count_if(ends, [&](int end) { return context_.end(end).silent; });
        const bool all_silent = silent == std::ssize(ends);
        // Wait, since the other pairs may be about to fall silent too.
        if (!all_silent && !std::ranges::all_of(pairs, &R2rPair::silent)) return;
        auto hubs = ends;
        std::erase_if(hubs,
                      [&](int end) { return !std::ranges::all_of(pairs, [&](auto* p) { return touches(*p, end); }); });
        auto symptom =
            defect(Code::wire_unreachable, Severity::fail, "does not reach ports that it should",
                   fmt::format("does not reach ports that it should: among {}, {} pairs get no probe through.",
                               context_.labels(ends), pairs.size()),
                   counts_of(pairs));
        if (all_silent && !hubs.empty()) symptom = silence_of(hubs.front(), pairs);
        if (all_silent && hubs.empty()) {
            symptom = defect(Code::switch_silent, Severity::fail, "carries nothing",
                             "carries nothing: no pair of ports gets a probe through, though they are declared to "
                             "reach each other or did so before.",
                             counts_of(pairs));
        }
        // Ports that work otherwise, or that may always have been apart, are no reason to fail this host for a peer.
        const bool inside = std::ranges::any_of(pairs, [&](auto* pair) { return context_.is_local(*pair); });
        if (!inside && (!all_silent || (hubs.size() > 1 && std::ranges::none_of(pairs, &R2rPair::answered))))
            symptom.severity = Severity::warn;
        add(hubs.empty() ? context_.against_switch(ends, symptom) : context_.against(hubs, symptom), ends);
    }

    const Context& context_;
    Rails rails_;
    Pairs broken_;  // expected, silent, and not yet explained
    std::vector<bool> named_;
    std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> judge_reach(const Context& context, std::vector<Uncovered>& uncovered) {
    return Reach(context).judge(uncovered);
}

}  // namespace hostprobe::r2r_rules
