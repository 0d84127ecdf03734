#include "fleet/result/fleet_baseline.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/text/text.hpp"
#include "fleet/compare/inventory.hpp"
#include "fleet/compare/usual_rate.hpp"
#include "formats/baseline/baseline_file.hpp"
#include "model/report/baseline_hardware.hpp"

namespace hostprobe {
namespace {

using Hosts = std::vector<const HostDigest*>;
using Texts = std::map<Component, std::string>;
// What `check` chooses an entry by: sockets, memory nodes, devices and their modes.
using Layout = std::tuple<int, int, Texts, Texts>;

bool is_known_good(const HostDigest& host) {
    const auto is_bad = [](const Finding& own) {
        return own.severity == Severity::fail || own.code.has(trait::uniformly_slow);
    };
    return host.baseline && !host.busy && std::ranges::none_of(host.findings, is_bad) &&
           std::ranges::count(host.reports, Verdict::fail, &ReportStamp::verdict) == 0;
}

Layout layout_of(const HostDigest& host) {
    Texts devices;
    Texts modes;
    for (const auto& device : fleet_rules::member_of(host).devices) {
        const auto name = device.component();
        devices[name] = device.lineage.empty() ? "software" : device.model.id;
        if (device.model.max_gen > 0) modes[name] = device_mode(device.model.max_gen, device.model.link_layer);
    }
    return {host.baseline->sockets, host.baseline->memory_nodes, std::move(devices), std::move(modes)};
}

// Where two kinds of hardware share an entry it keeps the lower rate, so that both pass.
void learn(const Hosts& hosts, decltype(&KnownGoodDigest::links) list, std::map<std::string, Gbps>& learned) {
    constexpr float least_gbps = 0.1F;  // the file rounds to this
    std::map<Word, std::vector<Gbps>> series;
    for (const auto* host : hosts) {
        for (const auto& [name, rate] : (*host->baseline).*list) {
            if (rate >= least_gbps) series[name].push_back({rate});
        }
    }
    for (const auto& [name, rates] : series) {
        if (rates.size() < hosts.size() * calibration::fleet_majority || !is_baseline_name(name)) continue;
        const auto agreed = fleet_rules::usual_rate(rates, fleet_rules::is_memory_or_socket(name)).agreed;
        const auto rate = agreed > Gbps{} ? agreed : std::ranges::min(rates);
        auto& kept = learned.try_emplace(std::string(name), rate).first->second;
        kept = std::min(kept, rate);
    }
}

// The fewest of any good host, so that each of them passes.
void learn_link_counts(const Hosts& hosts, std::map<Component, int>& learned) {
    constexpr float most_links = 1000;
    for (const auto* host : hosts) {
        for (const auto& [name, active] : host->baseline->gpu_links) {
            if (!Component::is_of(Component::nvlink, name) || !is_baseline_name(name)) continue;
            const auto count = static_cast<int>(std::clamp(active, 0.0F, most_links));
            auto& kept = learned.try_emplace(Component::parse(name), count).first->second;
            kept = std::min(kept, count);
        }
    }
}

struct Entry {
    Layout layout;
    std::vector<Hosts> kinds;
    std::vector<std::string> names;

    KnownHardware learned() const {
        const auto& [sockets, memory_nodes, devices, modes] = layout;
        KnownHardware known{{listed(names), sockets, memory_nodes, devices}, modes};
        for (const auto& hosts : kinds) {
            learn(hosts, &KnownGoodDigest::links, known.baseline.links);
            learn(hosts, &KnownGoodDigest::peer_paths, known.baseline.peer_paths);
            learn_link_counts(hosts, known.baseline.gpu_links);
        }
        return known;
    }
};

}  // namespace

FleetBaseline fleet_baseline(const Fleet& fleet, const Comparison& comparison) {
    std::unordered_map<Word, const HostDigest*> good;
    for (std::size_t index = 0; index < fleet.hosts.size(); ++index) {
        const auto& host = fleet.hosts[index];
        if (!comparison.deviating[index] && is_known_good(host)) good[host.name] = &host;
    }
    std::map<Layout, Entry> by_layout;
    std::vector<std::string> unfit;
    for (const auto& kind : comparison.kinds) {
        std::map<Layout, Hosts> layouts;
        for (const auto& name : kind.hosts) {
            if (const auto host = value_at(good, name)) layouts[layout_of(**host)].push_back(*host);
        }
        if (layouts.empty()) unfit.insert(unfit.end(), kind.hosts.begin(), kind.hosts.end());
        for (auto& [layout, hosts] : layouts) {
            auto& entry = by_layout.try_emplace(layout, Entry{layout}).first->second;
            for (const auto* host : hosts) entry.names.push_back(host->name);
            entry.kinds.push_back(std::move(hosts));
        }
    }
    auto entries = map_values(by_layout);
    std::ranges::stable_sort(entries, std::greater(), [](const Entry& entry) { return entry.names.size(); });

    std::vector<KnownHardware> kinds;
    std::vector<std::string> no_room;
    std::size_t bytes = 0;
    for (const auto& entry : entries) {
        if (no_room.empty()) {
            kinds.push_back(entry.learned());
            bytes += baseline_text(std::vector{kinds.back()}).size();
            if (bytes <= baseline_limit_bytes) continue;
            kinds.pop_back();
        }
        no_room.insert(no_room.end(), entry.names.begin(), entry.names.end());
    }

    const std::string why = "passed a check of all its devices with no job running, and agreed with identical hosts";
    if (kinds.empty())
        return {"",
                {{Test::baseline, Reason::faulty, "the baseline", "none was written, because no host " + why, true}}};
    FleetBaseline result{baseline_text(kinds)};
    for (std::size_t at = 0; at < kinds.size(); ++at) result.hosts += entries[at].names.size();
    if (!unfit.empty())
        result.gaps.push_back(
            {Test::baseline, Reason::faulty, "a baseline for " + listed(unfit), "no host with that hardware " + why});
    if (!no_room.empty()) {
        result.gaps.push_back({Test::baseline, Reason::unwritable, "a baseline for " + listed(no_room),
                               "the file is full with " + counted(kinds.size(), "more common layout")});
    }
    return result;
}

}  // namespace hostprobe
