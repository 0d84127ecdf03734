#include "fleet/compare/properties.hpp"

#include <algorithm>
#include <cmath>

namespace hostprobe::fleet_rules {
namespace {

constexpr float fastest_port_gbps = 1e6;

bool leads_to_rnic(const ComparedHost& member, const FunctionDigest* function) {
    return std::ranges::any_of(
        member.devices, [&](const Device& device) { return !device.model.gpu && contains(device.lineage, function); });
}

void add_lineage(const ComparedHost& member, const Device& device, Properties& properties) {
    const auto& lineage = device.lineage;
    for (int level = 0; level < std::ssize(lineage); ++level) {
        const auto& function = *lineage[level];
        if (level > 0 && function.acs)
            properties.push_back({{device.place, PropertyType::acs, level, "acs"}, {.number = *function.acs}});
        if (level > 0 && function.kind != PciKind::switch_up) continue;
        auto gen = function.gen;
        // An idle GPU slows its link, and the links of the switch on its own board.
        if (device.model.gpu && !leads_to_rnic(member, &function)) {
            gen = level + 1 < std::ssize(lineage) ? std::min(function.max_gen, lineage[level + 1]->max_gen)
                                                  : function.max_gen;
        }
        if (gen && function.width.value_or(0) > 0)
            properties.push_back(
                {{device.place, PropertyType::link, level, "link"}, {.number = *gen, .width = *function.width}});
    }
}

void add_device(const Device& device, Properties& properties) {
    const auto add = [&](Word name, PropertyValue value) {
        properties.push_back({{device.place, PropertyType::setting, 0, name}, value});
    };
    const auto add_switch = [&](Word name, std::optional<bool> on) {
        if (on) add(name, {*on ? "on" : "off"});
    };
    if (!device.lineage.empty()) {
        const auto& function = *device.lineage.front();
        if (function.max_payload_bytes) add("max_payload_bytes", {.number = *function.max_payload_bytes});
        // A GPU's driver sets these when it first uses the GPU.
        if (!device.model.gpu) {
            if (function.max_read_request_bytes)
                add("max_read_request_bytes", {.number = *function.max_read_request_bytes});
            add_switch("relaxed_ordering", function.relaxed_ordering);
            add_switch("ats", function.ats);
        }
    }
    for (const auto* setting : device.settings) {
        const bool of_port = Component::is_of(Component::wire, setting->component);
        properties.push_back({{device.place, of_port ? PropertyType::port_setting : PropertyType::setting,
                               of_port ? split_port(setting->component).second : 0, setting->name},
                              {setting->value}});
    }
    if (device.rnic == nullptr) return;
    if (!device.rnic->firmware.empty()) add("firmware", {device.rnic->firmware});
    for (const auto& port : device.rnic->ports) {
        if (port.role != PortRole::job || port.state != PortState::active || port.rate_gbps.value_or(0) <= 0) continue;
        const auto rate = static_cast<int>(std::lround(std::min(*port.rate_gbps, fastest_port_gbps)));
        properties.push_back({{device.place, PropertyType::port_rate, port.number, "rate"}, {.number = rate}});
    }
}

}  // namespace

void list_properties(const ComparedHost& member, Properties& properties) {
    properties.clear();
    for (const auto& setting : member.host->settings) {
        if (Component::is_of(Component::host, setting.component))
            properties.push_back({{.name = setting.name}, {setting.value}});
    }
    for (const auto& device : member.devices) {
        if (device.place == no_place) continue;
        add_device(device, properties);
        add_lineage(member, device, properties);
    }
}

}  // namespace hostprobe::fleet_rules
