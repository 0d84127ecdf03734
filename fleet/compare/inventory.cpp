#include "fleet/compare/inventory.hpp"

#include <algorithm>

#include "base/files/kernel_files.hpp"
#include "base/text/text.hpp"
#include "model/report/baseline_hardware.hpp"

namespace hostprobe::fleet_rules {
namespace {

constexpr std::size_t deepest_tree = 32;  // also ends a report's circle of parents
constexpr std::size_t most_devices = 256;

template <typename Value>
bool may_be_equal(const Value& a, const Value& b, const Value& unknown = {}) {
    return a == b || a == unknown || b == unknown;
}

std::optional<PciAddress> address_in(Word component) { return PciAddress::parse(Component::id_of(component)); }

void add_listed(ComparedHost& member) {
    for (const auto gpu : member.host->gpus) member.devices.push_back({.model = {.gpu = true}, .address = gpu});
    for (const auto& rnic : member.host->rnics) {
        if (!rnic.serves_jobs) continue;
        auto& device = member.devices.emplace_back(Device{.address = rnic.address, .name = rnic.name, .rnic = &rnic});
        const auto port = std::ranges::find(rnic.ports, PortRole::job, &PortDigest::role);
        if (port != rnic.ports.end()) device.model.link_layer = port->link_layer;
    }
}

void add_inferred(ComparedHost& member) {
    member.inferred = true;
    const auto has_room = [&] { return member.devices.size() <= most_devices; };
    const auto add_rnic = [&](Word name) {
        if (has_room() && member.rnic(name) == nullptr) member.devices.push_back({.name = name});
    };
    for (const auto& path : member.host->paths) {
        add_rnic(path.rnic);
        const auto gpu = Component::is_of(Component::gpu, path.endpoint) ? address_in(path.endpoint) : std::nullopt;
        if (gpu && has_room() && member.gpu(path.endpoint) == nullptr)
            member.devices.push_back({.model = {.gpu = true}, .address = gpu});
    }
    for (const auto& pair : member.host->pairs) add_rnic(split_port(pair.from).first);
}

void add_lineages(ComparedHost& member) {
    auto functions = transformed(member.host->functions, [](const FunctionDigest& function) { return &function; });
    if (!std::ranges::is_sorted(functions, {}, &FunctionDigest::address))
        std::ranges::sort(functions, {}, &FunctionDigest::address);
    for (auto& device : member.devices) {
        device.lineage.reserve(4);
        for (auto next = device.address; next && device.lineage.size() < deepest_tree;) {
            const auto found = std::ranges::lower_bound(functions, *next, {}, &FunctionDigest::address);
            if (found == functions.end() || (*found)->address != *next) break;
            device.lineage.push_back(*found);
            next = (*found)->parent;
        }
        if (device.lineage.empty()) continue;
        device.model.depth = static_cast<int>(device.lineage.size()) - 1;
        device.model.id = device.lineage.front()->id;
        device.model.max_gen = device.lineage.front()->max_gen.value_or(0);
    }
}

Device* owner_of(ComparedHost& member, Word component) {
    const auto rest = Component::id_of(component);
    const auto address = Component::is_of(Component::wire, component) ? std::nullopt : address_in(component);
    const auto name = split_port(rest).first;
    const auto found = std::ranges::find_if(member.devices, [&](const Device& device) {
        return address ? device.address == address : device.name == name;
    });
    return found == member.devices.end() ? nullptr : &*found;
}

void add_settings(ComparedHost& member) {
    Word component;
    Device* owner = nullptr;
    for (const auto& setting : member.host->settings) {
        if (Component::is_of(Component::host, setting.component)) {
            if (setting.name == "server") member.server = setting.value;
            continue;
        }
        if (setting.component != component) owner = owner_of(member, component = setting.component);
        if (owner == nullptr) continue;
        if (setting.name == "board_id") {
            owner->model.board = setting.value;
        } else {
            owner->settings.push_back(&setting);
        }
    }
}

void put_in_order(std::vector<Device>& devices) {
    // A guest's devices hang from no bridge, at addresses that the hypervisor may draw at random.
    const auto rank = [](const Device& device) {
        const bool flat = device.model.depth == 0;
        return std::tuple(flat, flat && !device.model.gpu, flat ? device.model.id : Word{}, device.address,
                          device.name);
    };
    std::ranges::sort(devices, {}, rank);
    for (std::size_t index = 1; index < devices.size(); ++index) {
        const auto& previous = devices[index - 1];
        auto& device = devices[index];
        const bool joined =
            device.model.depth > 0 && previous.model.depth > 0 && device.lineage.back() == previous.lineage.back();
        device.branch = previous.branch + (joined ? 0 : 1);
    }
}

}  // namespace

bool DeviceModel::fits(const DeviceModel& other) const {
    return gpu == other.gpu && depth == other.depth && may_be_equal(id, other.id) && may_be_equal(board, other.board) &&
           may_be_equal(max_gen, other.max_gen) && may_be_equal(link_layer, other.link_layer, LinkLayer::unknown);
}

void DeviceModel::complete_from(const DeviceModel& other) {
    if (id.empty()) id = other.id;
    if (board.empty()) board = other.board;
    if (max_gen == 0) max_gen = other.max_gen;
    if (link_layer == LinkLayer::unknown) link_layer = other.link_layer;
}

std::string DeviceModel::text() const {
    std::vector parts{std::string(id), std::string(board), max_gen > 0 ? device_mode(max_gen, link_layer) : ""};
    std::erase(parts, "");
    return joined(parts, " ");
}

Component Device::component() const {
    return Component(model.gpu ? Component::gpu : Component::rnic, address ? address->str() : std::string(name));
}

Component Device::wire(int port) const { return component::wire({.name = std::string(name)}, port); }

const Device* ComparedHost::gpu(Word endpoint) const {
    const auto address = address_in(endpoint);
    const auto found = std::ranges::find_if(
        devices, [&](const Device& device) { return device.model.gpu && device.address == address; });
    return found == devices.end() ? nullptr : &*found;
}

const Device* ComparedHost::rnic(Word name) const {
    const auto found =
        std::ranges::find_if(devices, [&](const Device& device) { return !device.model.gpu && device.name == name; });
    return found == devices.end() ? nullptr : &*found;
}

ComparedHost member_of(const HostDigest& host) {
    ComparedHost member{&host};
    member.devices.reserve(host.gpus.size() + host.rnics.size());
    host.gpus.empty() && host.rnics.empty() ? add_inferred(member) : add_listed(member);
    if (member.devices.size() > most_devices) member.devices.clear();
    add_lineages(member);
    add_settings(member);
    put_in_order(member.devices);
    return member;
}

std::pair<Word, int> split_port(Word label) {
    const auto slash = label.rfind('/');
    if (slash == Word::npos) return {label, 1};
    return {label.substr(0, slash), kernel_files::leading_number(label.substr(slash + 1)).value_or(1)};
}

}  // namespace hostprobe::fleet_rules
