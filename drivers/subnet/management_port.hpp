#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/findings/not_checked.hpp"

namespace hostprobe {

constexpr int last_unicast_lid = 0xbfff;

// The port by which a packet leaves each node, from the local adapter on. An empty route is that adapter.
using DirectedRoute = std::vector<std::uint8_t>;
constexpr std::size_t longest_directed_route = 63;

// InfiniBand's subnet and performance management, through one local port. It can only read. Each call sends one
// request, and gives nothing if that is refused or not answered. A call can hang, so use it in a process of its own.
class ManagementPort {
  public:
    struct NodeInfo {
        std::uint64_t guid = 0;
        bool is_switch = false;
        int ports = 0;
        int entered_by = 0;
    };
    struct PortInfo {
        int lid = 0;  // a switch has one, on its port 0
        bool active = false;
        int lanes = 0;
        std::vector<int> enabled_lanes;
    };
    struct Counter {
        std::uint64_t value = 0;
        bool saturated = false;
    };
    using Counters = std::map<std::string, Counter>;  // by the kernel's names
    using ForwardingBlock = std::array<std::uint8_t, 64>;

    virtual ~ManagementPort() = default;

    virtual std::optional<NodeInfo> node_info(const DirectedRoute& route) = 0;
    virtual std::optional<std::string> description(const DirectedRoute& route) = 0;
    virtual std::optional<PortInfo> port_info(const DirectedRoute& route, int port) = 0;
    virtual std::optional<ForwardingBlock> forwarding_block(const DirectedRoute& route, int block) = 0;
    virtual std::optional<bool> has_wide_error_counters(int lid) = 0;
    virtual std::optional<Counters> counters(int lid, int port, bool wide) = 0;
};

struct ManagementRefusal {
    Reason reason = Reason::other;
    std::string why;
};

// Opens libibmad, and the port's umad device.
std::variant<std::unique_ptr<ManagementPort>, ManagementRefusal> open_management_port(std::string rnic, int port);

}  // namespace hostprobe
