#include "model/host/component.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace hostprobe {

Component::Component(Kind kind, std::string_view id) : name_(kind_names.at(kind)), kind_(kind) {
    if (!id.empty()) name_.append(":").append(id);
    id_start_ = name_.size() - id.size();
}

Component Component::parse(std::string_view name) {
    Component parsed;
    parsed.name_ = name;
    parsed.kind_ = static_cast<Kind>(std::ranges::find(kind_names, parsed.kind_name()) - kind_names.begin());
    parsed.id_start_ = name.find(':') + 1;
    if (parsed.id_start_ == 0 && parsed.kind_ != unknown) parsed.id_start_ = name.size();
    return parsed;
}

Component Component::on_host(std::string_view host_name) const {
    auto placed = *this;
    if (is(host) || is(network_switch) || is(fabric)) return placed;
    placed.name_.insert(id_start_, std::string(host_name) + ':');
    placed.id_start_ += host_name.size() + 1;
    return placed;
}

std::string_view Component::owner() const {
    const auto start = name_.find(':') + 1;
    return start > 0 && id_start_ > start ? std::string_view(name_).substr(start, id_start_ - start - 1)
                                          : std::string_view();
}

std::vector<std::string> names_of(const Components& components) { return transformed(components, &Component::name); }

bool has_other_purpose(const Host& host, const Component& device) {
    const auto rnic = std::ranges::find_if(host.rnics, [&](const Rnic& one) { return component::rnic(one) == device; });
    if (rnic == host.rnics.end() || !rnic->has_other_purpose()) return false;
    // A storage card of the rails' own model was a job RNIC only while it ran at their rate, so it has slowed down.
    const auto* const own = host.find(rnic->address);
    const auto is_identical_rail = [&](const Rnic& other) {
        const auto* const function = host.find(other.address);
        return other.serves_jobs() && own != nullptr && function != nullptr && function->id_text() == own->id_text();
    };
    return !contains(transformed(rnic->ports, &RnicPort::role), PortRole::storage) ||
           std::ranges::none_of(host.rnics, is_identical_rail);
}

namespace component {

Component rnic(const Rnic& nic) { return Component(Component::rnic, nic.address ? nic.address->str() : nic.name); }
Component socket(int a, int b) {
    return Component(Component::socket, fmt::format("{}-{}", std::min(a, b), std::max(a, b)));
}
Component wire(const Rnic& nic, int port) { return Component(Component::wire, fmt::format("{}/{}", nic.name, port)); }

}  // namespace component

}  // namespace hostprobe
