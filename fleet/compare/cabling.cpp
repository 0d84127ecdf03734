#include "fleet/compare/cabling.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <unordered_map>

namespace hostprobe::fleet_rules {
namespace {

constexpr int nowhere = -1;

class DisjointSets {
  public:
    explicit DisjointSets(std::size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

    int of(int item) {
        while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
        return item;
    }
    void join(int a, int b) {
        if (parents_[a] == parents_[b]) return;
        const auto [lower, higher] = std::minmax({of(a), of(b)});
        parents_[higher] = lower;
    }

  private:
    std::vector<int> parents_;
};

using Range = std::pair<int, int>;  // of one host's ports

Range add_ports(const ComparedHost& member, int kind, std::vector<CabledPort>& ports) {
    const auto first = static_cast<int>(ports.size());
    for (const auto& device : member.devices) {
        if (device.model.gpu || device.place == no_place) continue;
        if (device.rnic == nullptr) {
            ports.push_back({&member, &device, kind, {device.place, 1}});
            continue;
        }
        for (const auto& port : device.rnic->ports) {
            if (port.role == PortRole::job) ports.push_back({&member, &device, kind, {device.place, port.number}});
        }
    }
    return {first, static_cast<int>(ports.size())};
}

int find_port(const std::vector<CabledPort>& ports, Range range, Word label) {
    const auto [name, number] = split_port(label);
    for (int index = range.first; index < range.second && !name.empty(); ++index) {
        // Names mostly differ in their last letter, and this runs twice for each pair of a fleet.
        const auto& own = ports[index].rnic->name;
        if (own.ends_with(name.back()) && own == name && ports[index].position.second == number) return index;
    }
    return nowhere;
}

}  // namespace

std::vector<CabledPort> cabling_of(const Fleet& fleet, const std::vector<HardwareGroup>& kinds) {
    std::vector<CabledPort> ports;
    std::unordered_map<Word, Range> ranges;
    for (int kind = 0; kind < std::ssize(kinds); ++kind) {
        for (const auto& member : kinds[kind].members) ranges[member.host->name] = add_ports(member, kind, ports);
    }
    const auto range_of = [&](Word host) { return value_at(ranges, host).value_or(Range{}); };

    DisjointSets local(ports.size());
    DisjointSets networks(ports.size());
    DisjointSets leaves(ports.size() + fleet.addresses.size());  // the routers follow the ports
    const auto put_beside = [&](int port, std::uint32_t router) {
        if (port != nowhere && router != 0) leaves.join(port, static_cast<int>(ports.size() + router));
    };
    std::vector<std::pair<int, int>> ends;
    for (const auto& host : fleet.hosts) {
        const auto own = range_of(host.name);
        ends.clear();
        for (const auto& pair : host.pairs) {
            const int from = find_port(ports, own, pair.from);
            const int to = find_port(ports, pair.peer.empty() ? own : range_of(pair.peer), pair.to);
            ends.emplace_back(from, to);
            if (from == nowhere || to == nowhere || pair.sent == 0) continue;
            if (pair.answered()) networks.join(from, to);
            if (!pair.peer.empty()) continue;
            if (pair.answered()) local.join(from, to);
            for (const int end : {from, to}) {
                ports[end].probed = true;
                ports[end].missed |= !pair.answered();
            }
        }
        for (const auto& flow : host.flows) {
            const auto [from, to] = ends[flow.pair];
            const auto hops = std::span(host.hops).subspan(flow.first_hop, flow.hop_count);
            if (!hops.empty()) put_beside(flow.back ? to : from, hops.front());
            // A leaf may give each port a first hop of its own, but they share the links by which traffic comes in.
            if (!hops.empty() && flow.complete) put_beside(flow.back ? from : to, hops.back());
            if (flow.complete && flow.hop_count <= 1 && from != nowhere && to != nowhere) leaves.join(from, to);
        }
    }
    for (int index = 0; index < std::ssize(ports); ++index) {
        ports[index].local_group = local.of(index);
        ports[index].network = networks.of(index);
        ports[index].leaf = leaves.of(index);
    }
    return ports;
}

}  // namespace hostprobe::fleet_rules
