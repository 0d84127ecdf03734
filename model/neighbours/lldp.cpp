#include "model/neighbours/lldp.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text/text.hpp"

namespace hostprobe {
namespace {

constexpr int chassis_mac = 4;
constexpr int chassis_address = 5;
constexpr int port_mac = 3;
constexpr int port_address = 4;
constexpr int port_locally_assigned = 7;
constexpr unsigned bridge_or_router = 0x04 | 0x10;

std::string id_text(const std::string& bytes, bool binary) {
    auto text = binary ? "" : neighbour_text(bytes);
    if (!text.empty()) return text;
    for (const unsigned char byte : bytes) text += fmt::format("{}{:02x}", text.empty() ? "" : ":", byte);
    return neighbour_text(text);
}

}  // namespace

Neighbour LldpMessage::neighbour() const {
    const auto id = id_text(chassis.bytes, chassis.subtype == chassis_mac || chassis.subtype == chassis_address);
    const auto name = neighbour_text(system_name);
    const bool binary = port.subtype == port_mac || port.subtype == port_address;
    const auto port_id = id_text(port.bytes, binary);
    // An address or an internal index is on no front panel. Such a switch describes the port by its name.
    const bool is_index = port.subtype == port_locally_assigned && (port_id.empty() || all_digits(port_id));
    const auto description = binary || is_index ? neighbour_text(port_description) : "";
    const auto port_name = description.empty() ? port_id
                           : binary            ? description
                                               : neighbour_text(fmt::format("{} ({})", port_id, description));
    return {id, name.empty() ? id : name, port_name};
}

std::optional<Neighbour> far_end_among(const std::vector<LldpMessage>& senders) {
    const auto is_switch = [](const LldpMessage& sender) { return (sender.capabilities & bridge_or_router) != 0; };
    const bool any_switch = std::ranges::any_of(senders, is_switch);
    std::set<Neighbour> candidates;
    for (const auto& sender : senders) {
        if (!any_switch || is_switch(sender)) candidates.insert(sender.neighbour());
    }
    return candidates.size() == 1 ? std::optional(*candidates.begin()) : std::nullopt;
}

}  // namespace hostprobe
