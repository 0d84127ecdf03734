#include <fmt/format.h>

#include <algorithm>

#include "agent/host/discovery.hpp"
#include "base/files/kernel_files.hpp"
#include "base/input_error.hpp"
#include "base/lists.hpp"
#include "base/text/text.hpp"
#include "model/host/labels.hpp"
#include "model/report/names.hpp"

namespace hostprobe {
namespace {

bool remove_prefix(std::string& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.erase(0, prefix.size());
    return true;
}

bool answers_to(const Rnic& rnic, const std::string& name) {
    if (name.empty()) return false;
    if (const auto address = PciAddress::parse(name)) return address == rnic.address || address == rnic.data_direct;
    const auto own = lower_case(rnic.name);
    // A port stands for its RNIC, as reports write it and as NCCL_IB_HCA and UCX_NET_DEVICES do.
    return own == name || std::ranges::any_of(rnic.ports, [&](const RnicPort& port) {
               return lower_case(port.netdev) == name || fmt::format("{}/{}", own, port.number) == name ||
                      fmt::format("{}:{}", own, port.number) == name;
           });
}

// "3", "gpu3" and "0-3" count in PCI order, as reports do. Empty unless the host has them all.
std::vector<PciAddress> numbered_gpus(const Host& host, std::string name) {
    remove_prefix(name, "gpu");
    const auto number = [](const std::string& text) {
        return all_digits(text) ? kernel_files::leading_number(text) : std::nullopt;
    };
    const auto dash = name.find('-');
    const auto first = number(name.substr(0, dash));
    const auto last = dash == std::string::npos ? first : number(name.substr(dash + 1));
    const auto gpus = host.gpus();
    if (!first || !last || *first > *last || *last >= std::ssize(gpus)) return {};
    return {gpus.begin() + *first, gpus.begin() + *last + 1};
}

// Returns whether the host has the device.
bool add_device(Scope& scope, const Host& host, std::string name) {
    remove_prefix(name, "=");  // NCCL's mark of an exact name
    remove_prefix(name, "pcie:");
    const bool only_gpus = remove_prefix(name, "gpu:");
    const bool only_rnics = !only_gpus && (remove_prefix(name, "rnic:") || remove_prefix(name, "wire:"));
    bool found = false;
    for (const auto& rnic : host.rnics) {
        if (only_gpus || !answers_to(rnic, name)) continue;
        add_once(scope.rnics, Scope::key(rnic));
        found = true;
    }
    if (only_rnics) return found;
    const auto numbered = found ? std::vector<PciAddress>{} : numbered_gpus(host, name);
    const auto address = is_gpu_uuid(name) ? gpu_with_uuid(identities_in(host), name) : PciAddress::parse(name);
    for (const auto gpu : host.gpus()) {
        if (address != gpu && !contains(numbered, gpu)) continue;
        add_once(scope.gpus, gpu);
        found = true;
    }
    return found;
}

std::string inventory(const Host& host) {
    const auto rnics = transformed(host.rnics, [](const Rnic& rnic) { return label_of(rnic); });
    const auto gpus = transformed(
        host.gpus(), [&](PciAddress gpu) { return fmt::format("{} ({})", gpu.str(), gpu_label(host, gpu)); });
    return fmt::format("RNICs: {}. GPUs: {}.", rnics.empty() ? "none" : joined(rnics),
                       gpus.empty() ? "none" : joined(gpus));
}

}  // namespace

bool is_gpu_uuid(const std::string& device) {
    const auto name = lower_case(device);
    return name.starts_with("gpu-") || name.starts_with("mig-");
}

PciAddress gpu_with_uuid(const PartIdentities& known, const std::string& uuid) {
    auto start = lower_case(uuid);
    if (!remove_prefix(start, "gpu-"))
        throw InputError(fmt::format("--devices: '{}' is a MIG instance. Name the GPU that holds it.", uuid));
    std::vector<PciAddress> matches;
    std::vector<std::string> all;
    for (const auto& [name, part] : known) {
        const auto address = name.address();
        if (part.uuid.empty() || !address) continue;
        // AMD's driver gives the bare number, and ROCm writes it after "GPU-".
        auto own = lower_case(part.uuid);
        remove_prefix(own, "gpu-");
        all.push_back(fmt::format("GPU-{} ({})", own, address->str()));
        if (!start.empty() && own.starts_with(start)) matches.push_back(*address);
    }
    if (matches.size() == 1) return matches.front();
    throw InputError(fmt::format(
        "--devices: {} has a UUID that begins with '{}'. {}", matches.empty() ? "no GPU" : "more than one GPU", uuid,
        all.empty() ? "No GPU's driver gave its UUID, so name the GPU by its number or its PCI address."
                    : "GPUs: " + joined(all) + "."));
}

Scope resolve_scope(const Host& host, const std::vector<std::string>& devices) {
    Scope scope;
    for (const auto& device : devices) {
        if (!add_device(scope, host, lower_case(trimmed(device)))) {
            throw InputError(fmt::format("--devices: this host has no RNIC or GPU '{}'. {}", device, inventory(host)));
        }
    }
    return scope;
}

}  // namespace hostprobe
