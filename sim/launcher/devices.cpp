#include <fnmatch.h>

#include "launcher/fields.hpp"
#include "launcher/parts.hpp"
#include "world/route.hpp"

namespace sim {
namespace {

constexpr double kWireEfficiency = 0.98;

bool is_bdf(const std::string& text) {
    const char* pattern = "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]:[0-9a-f][0-9a-f]:[01][0-9a-f].[0-7]";
    return text.find('\0') == std::string::npos && fnmatch(pattern, text.c_str(), 0) == 0;
}

Gpu read_gpu(const Fields& entry) {
    return {.amd = entry.choice("vendor", {"nvidia", "amd"}, "nvidia") == 1,
            .mig = entry.flag("mig", false),
            .exclusive = entry.flag("exclusive", false),
            .peermem = entry.flag("peermem", true),
            .own_context = entry.flag("own_context", false),
            .c2c = entry.flag("c2c", false),
            .job = entry.flag("job", false),
            .gpudirect = entry.flag("gpudirect", true),
            .gpudirect_model = entry.flag("gpudirect", true),
            .idle_gen = entry.integer("idle_gen", 1, 6, 0),
            .wake_ms = entry.number("wake_ms", 0, 1e6, 0),
            .nvml_error = entry.integer("nvml_error", 0, 999, 0),
            .driver_error = entry.integer("driver_error", 0, 999, 0),
            .context_error = entry.integer("context_error", 0, 999, 0)};
}

Rnic read_rnic(const Fields& entry, const Server& server) {
    const bool efa = !entry.flag("rc", true);
    Rnic rnic{.ethernet = entry.choice("link_layer", {"infiniband", "ethernet"}, "infiniband") == 1 && !efa,
              .management = entry.flag("management", false),
              .timestamps = entry.flag("timestamps", true) && !efa,
              .efa = efa,
              .efa_rdma = static_cast<EfaRdma>(entry.choice("efa_rdma", {"none", "read", "write"}, "write")),
              .sq_sig_all = entry.flag("sq_sig_all", true),
              .loopback = entry.flag("loopback", true),
              .state = static_cast<PortState>(entry.choice("port_state", {"active", "disabled"}, "active")),
              .port_gbps = entry.gbps("port_gbps"),
              .job_gbps = entry.number("job_gbps", 0, kMaxGbps, 0)};
    const std::string name = entry.text("name");
    const auto plain = [](unsigned char letter) { return std::isalnum(letter) || letter == '_' || letter == '-'; };
    if (name.empty() || name.size() >= rnic.name.size() || !std::ranges::all_of(name, plain)) {
        entry.refuse("\"name\" must be 1 to 31 letters, digits, hyphens or underscores");
    }
    store(rnic.name, name);
    rnic.transceiver = read_transceiver(entry.object("transceiver"));
    for (End other = 0; other < server.device_count; ++other) {
        if (server.devices[other].rnic.name == rnic.name) entry.refuse(quote(name) + " names two RNICs");
    }
    return rnic;
}

void attach(const Fields& entry, Server& server, Device& device, End index) {
    if (device.kind == Kind::RootPort) {
        device.node = server.find_node(entry.integer("numa", 0, 63));
        if (device.node < 0) entry.refuse("\"numa\" names no node");
        if (device.ordinal >= kMaxRootPorts) entry.refuse(fmt::format("more than {} root ports", kMaxRootPorts));
        return;
    }
    device.parent = find_device(server, entry.word("parent"), entry);
    Device& parent = server.devices[device.parent];
    if (device.kind == Kind::SwitchDown ? parent.kind != Kind::SwitchUp : !parent.is_port()) {
        entry.refuse("a switch_down's parent must be a switch_up, and any other's a root_port or switch_down");
    }
    if (parent.child == kNoEnd) parent.child = index;
    device.node = parent.node;
    device.trained = {std::min(device.advertised.gen, parent.advertised.gen),
                      std::min(device.advertised.width, parent.advertised.width)};
    int depth = 1;
    for (End above = device.parent; above != kNoEnd; above = server.devices[above].parent) {
        server.devices[above].last_bus = std::max(server.devices[above].last_bus, device.bus);
        if (++depth > kMaxDepth) entry.refuse(fmt::format("the PCI tree is deeper than {} devices", kMaxDepth));
    }
}

void set_capacities(const Fields& entry, Server& server, Device& device, End index) {
    const auto capacity = [&](Lane lane) -> double& { return server.resources[resource_of(index, lane)].gbps; };
    if (device.gpu.c2c) {
        device.advertised = device.trained = {1, 1};
        device.gpu.idle_gen = 0;
    } else if (!device.is_port()) {
        device.has_link = true;
        capacity(Up) = capacity(Down) =
            entry.number("link_gbps", kMinGbps, kMaxGbps, lane_gbps(device.trained.gen) * device.trained.width);
    }
    if (device.kind != Kind::Rnic) return;
    capacity(Loopback) = entry.number("loopback_gbps", kMinGbps, kMaxGbps, device.rnic.port_gbps);
    capacity(WireOut) = capacity(WireIn) = device.rnic.port_gbps * kWireEfficiency;
}

void add_device(const Fields& entry, Server& server) {
    const End index = server.device_count;
    const std::string bdf = with_domain(entry.word("bdf"));
    if (!is_bdf(bdf)) entry.refuse(quote(bdf) + " is not a PCI address like 0000:1a:00.0");
    Device device;
    store(device.bdf, bdf);
    device.kind =
        static_cast<Kind>(entry.choice("type", {"root_port", "switch_up", "switch_down", "gpu", "rnic", "dma"}));
    for (End other = 0; other < index; ++other) {
        if (server.devices[other].bdf == device.bdf) entry.refuse(bdf + " is listed twice");
        device.ordinal += server.devices[other].kind == device.kind;
    }
    device.bus = device.last_bus = std::stoi(bdf.substr(5, 2), nullptr, 16);
    device.advertised = {entry.integer("gen", 1, 6), entry.integer("width", 1, 32)};
    device.acs = entry.integer("acs", 0, 0xffff, -1);
    if (entry.has("ats")) device.ats = entry.flag("ats", false);
    if (device.kind == Kind::Gpu) device.gpu = read_gpu(entry);
    device.dmabuf = entry.flag("dmabuf", true) && device.gpu.gpudirect_model;
    if (device.kind == Kind::Rnic) device.rnic = read_rnic(entry, server);
    attach(entry, server, device, index);
    set_capacities(entry, server, device, index);
    server.devices[server.device_count++] = device;
}

/// The GPU that shares the most bridges with the RNIC, or else the RNIC's memory.
End job_memory(const Server& server, End rnic) {
    End nearest = memory_end(server.devices[rnic].node);
    int most = 0;
    for (End gpu = 0; gpu < server.device_count; ++gpu) {
        if (server.devices[gpu].kind != Kind::Gpu) continue;
        const int shared = shared_bridges(server, gpu, rnic);
        // RNICs under one switch spread over its GPUs.
        if (shared > most || (shared == most && !is_memory(nearest) && server.devices[nearest].carries_job)) {
            nearest = gpu;
            most = shared;
        }
    }
    return nearest;
}

}  // namespace

void read_devices(const nlohmann::json& scenario, Server& server) {
    const Fields top(scenario, "the scenario");
    if (!top.has("devices")) top.refuse("\"devices\" is missing");
    const auto entries = top.list("devices", 0, kMaxDevices);
    for (const Fields& entry : entries) add_device(entry, server);
    for (End index = 0; index < server.device_count; ++index) {
        Device& device = server.devices[index];
        if (device.kind != Kind::Rnic) continue;
        End function = index;
        if (const Fields& entry = entries[index]; entry.has("data_direct")) {
            function = device.rnic.data_direct = find_device(server, entry.word("data_direct"), entry);
            if (server.devices[function].kind != Kind::Dma) entry.refuse("\"data_direct\" must name a dma device");
        }
        for (End other = 0; other < server.device_count && !device.rnic.management; ++other) {
            server.devices[other].gpu.beside_rnic |=
                shared_bridges(server, other, index) + shared_bridges(server, other, function) > 0;
        }
    }
}

void add_background_load(Server& server) {
    for (End rnic = 0; rnic < server.device_count; ++rnic) {
        const double gbps = server.devices[rnic].rnic.job_gbps;
        if (gbps == 0) continue;
        const End memory = job_memory(server, rnic);
        if (!is_memory(memory)) server.devices[memory].carries_job = true;
        const Route route = route_of(server, {memory, rnic, rnic, rnic, rnic, memory});
        for (int use = 0; use < route.use_count; ++use) {
            server.resources[route.uses[use].resource].job_gbps += gbps * route.uses[use].times;
        }
        for (const Lane lane : {WireOut, WireIn}) server.resources[resource_of(rnic, lane)].job_gbps += gbps;
    }
    for (End gpu = 0; gpu < server.device_count; ++gpu) server.devices[gpu].carries_job |= server.devices[gpu].gpu.job;
}

}  // namespace sim
