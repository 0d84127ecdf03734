#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/lists.hpp"
#include "model/host/host.hpp"

namespace hostprobe {

// A part of a host or a fabric that a report can point at. Its name is "KIND:ID", or "KIND:HOST:ID" in a fleet.
class Component {
  public:
    enum Kind : std::uint8_t {
        bridge,
        cpu,
        fabric,
        gpu,
        host,
        memory,
        network_switch,
        nvlink,
        pcie,
        rnic,
        socket,
        wire,
        unknown
    };

    Component() = default;
    // With no id, it stands for the whole host or fabric that a report is about.
    explicit Component(Kind kind, std::string_view id = {});
    // A name from another version is kept as it is, and its kind is unknown.
    static Component parse(std::string_view name);
    // These two read a name without a copy, for a fleet's millions.
    [[gnu::always_inline]] static constexpr bool is_of(Kind kind, std::string_view name) {
        const auto word = kind_names.at(kind);
        return name.starts_with(word) && (name.size() == word.size() || name[word.size()] == ':');
    }
    static std::string_view id_of(std::string_view name) { return name.substr(name.find(':') + 1); }

    Kind kind() const { return kind_; }
    bool is(Kind kind) const { return kind_ == kind; }
    bool empty() const { return name_.empty(); }
    const std::string& name() const { return name_; }
    std::string_view kind_name() const { return std::string_view(name_).substr(0, name_.find(':')); }
    std::string_view id() const { return std::string_view(name_).substr(id_start_); }
    std::optional<PciAddress> address() const { return PciAddress::parse(id()); }

    // As a fleet names it. Hosts, switches and fabric links belong to no host, and stay as they are.
    Component on_host(std::string_view host_name) const;
    std::string_view owner() const;  // the host that `on_host` gave it, or empty

    bool operator==(const Component& other) const { return name_ == other.name_; }
    std::strong_ordering operator<=>(const Component& other) const { return name_ <=> other.name_; }

  private:
    // By Kind.
    static constexpr auto kind_names = std::to_array<std::string_view>(
        {"bridge", "cpu", "fabric", "gpu", "host", "memory", "switch", "nvlink", "pcie", "rnic", "socket", "wire"});

    std::string name_;
    std::size_t id_start_ = 0;
    Kind kind_ = unknown;
};

using Components = std::vector<Component>;

std::vector<std::string> names_of(const Components& components);

namespace component {

inline Component pcie(PciAddress below) { return Component(Component::pcie, below.function_zero().str()); }
inline Component bridge(PciAddress port) { return Component(Component::bridge, port.str()); }
inline Component gpu(PciAddress address) { return Component(Component::gpu, address.str()); }
inline Component nvlink(PciAddress gpu) { return Component(Component::nvlink, gpu.str()); }  // its xGMI links too
Component rnic(const Rnic& nic);
inline Component memory(int node) { return Component(Component::memory, std::to_string(node)); }
inline Component cpu(int socket) { return Component(Component::cpu, std::to_string(socket)); }
Component socket(int a, int b);  // the link between two
Component wire(const Rnic& nic, int port);
inline Component host(std::string_view name) { return Component(Component::host, name); }
inline Component fabric(std::string_view hop_address) { return Component(Component::fabric, hop_address); }
inline Component network_switch(std::string_view name) { return Component(Component::network_switch, name); }
// Any of those that the host's GPUs share, since neither the drivers nor the rates tell them apart.
inline Component nvswitch(const std::string& host_name) { return network_switch(host_name + "/nvswitch"); }

}  // namespace component

// Whether the component is an RNIC of this host that has another purpose than jobs.
bool has_other_purpose(const Host& host, const Component& device);

// What identical hosts should share, by component and then by name. The host's own are under a host with no id.
using Settings = std::map<Component, std::map<std::string, std::string>>;

}  // namespace hostprobe
