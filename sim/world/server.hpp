// The simulated server as the scenario describes it. Plain data, because it lives in shared memory.
#pragma once

#include <array>
#include <cstdint>

#include "world/transceiver.hpp"

namespace sim {

constexpr int kMaxDevices = 512;
constexpr int kMaxNodes = 32;
constexpr int kMaxRootPorts = 96;
constexpr int kMaxDepth = 12;
constexpr int kMaxDips = 512;
constexpr int kMaxLinkedGpus = 32;
constexpr int kMaxGpuLinks = 36;
/// The largest datagram of any RNIC.
constexpr uint32_t kEfaMessageBytes = 8928;

/// One end of a transfer: a device's index, or kMaxDevices plus a NUMA node's index.
using End = int16_t;
constexpr End kNoEnd = -1;
constexpr End memory_end(int node) { return static_cast<End>(kMaxDevices + node); }
constexpr bool is_memory(End end) { return end >= kMaxDevices; }

enum class Kind : uint8_t { RootPort, SwitchUp, SwitchDown, Gpu, Rnic, Dma };
/// An EFA that writes also reads.
enum class EfaRdma : uint8_t { None, Read, Write };
enum class PortState : uint8_t { Active, Disabled, Polling };

struct Link {
    int gen = 0;
    int width = 0;
};

/// A GPU's NVLinks or xGMI links.
struct GpuLinks {
    struct Port {
        bool active = false;
        End peer = kNoEnd;  // none for a link to an NVSwitch, or one that is not connected
        uint8_t peer_port = 0;
    };
    int count = 0;  // of the ports that the driver lists
    bool switched = false;
    bool old_nvml = false;  // it gives neither a far end's type nor the fabric's health
    double gbps = 0;        // of each
    std::array<Port, kMaxGpuLinks> ports{};
};

enum class FabricState : uint8_t {
    Registered,
    Waiting,
    Refused,
    Degraded,
    Unhealthy,
    TimedOut,
    Misconfigured,
    Unassigned
};

/// What a GPU's driver says of its memory and its fabric.
struct GpuHealth {
    int ecc_uncorrected = 0;
    bool remap_pending = false;
    bool remap_failed = false;
    int recovery_action = 0;
    FabricState fabric = FabricState::Registered;
    int clique = 0;
};

struct Gpu {
    bool amd = false;
    bool mig = false;
    bool exclusive = false;
    bool peermem = true;
    bool own_context = false;
    bool c2c = false;
    bool job = false;
    bool gpudirect = true;
    bool gpudirect_model = true;  // what its driver says of it
    bool peer_reads = true;
    bool beside_rnic = false;  // shares a switch with some RNIC
    int idle_gen = 0;
    double wake_ms = 0;
    int nvml_error = 0;     // the answer to each query about it
    int driver_error = 0;   // the answer to each allocation and context on it
    int context_error = 0;  // the answer to each context on it
    bool peer_access = true;
    int bridge_links = 0;  // of a PCIe card in a server that has bridges: how many they connect
    GpuLinks links;
    GpuHealth health;
};

struct Rnic {
    std::array<char, 32> name{};
    bool ethernet = false;
    bool management = false;
    bool timestamps = true;
    bool efa = false;
    EfaRdma efa_rdma = EfaRdma::Write;
    bool sq_sig_all = true;
    bool loopback = true;
    PortState state = PortState::Active;
    End data_direct = kNoEnd;
    double port_gbps = 0;
    double job_gbps = 0;
    Transceiver transceiver;

    [[nodiscard]] bool is_infiniband() const { return !ethernet && !efa; }
};

struct Device {
    std::array<char, 16> bdf{};
    Kind kind = Kind::RootPort;
    End parent = kNoEnd;
    End child = kNoEnd;  // the first device below a port
    int node = 0;        // an index into Server::nodes
    int ordinal = 0;     // among the devices of its kind
    int bus = 0;
    int last_bus = 0;  // the highest bus at or below the device
    Link advertised;
    Link trained;
    int acs = -1;  // the control word, or -1 without the capability
    int ats = -1;  // the enable bit, or -1 without the capability
    bool has_link = false;
    bool carries_job = false;
    bool hangs = false;
    bool hangs_on_release = false;
    bool gone = false;
    bool dmabuf = true;
    Gpu gpu;
    Rnic rnic;

    [[nodiscard]] bool is_port() const { return kind == Kind::RootPort || kind == Kind::SwitchDown; }
    [[nodiscard]] bool is_bridge() const { return is_port() || kind == Kind::SwitchUp; }
};

struct Node {
    int id = 0;
    int socket = 0;
};

/// Everything that transfers share has a number: five for each device, then the memory nodes, the socket links
/// and the links between GPUs.
enum Lane { Up, Down, Loopback, WireOut, WireIn, kLanes };
constexpr int resource_of(End device, Lane lane) { return device * kLanes + lane; }
constexpr int memory_resource(int node) { return kMaxDevices * kLanes + node; }
constexpr int kMaxSockets = 8;
constexpr int socket_resource(int from, int to) { return memory_resource(kMaxNodes) + from * kMaxSockets + to; }
/// All the links from one GPU to another, by their ordinals. Either end may be kSwitchOrdinal.
constexpr int kSwitchOrdinal = kMaxLinkedGpus;
constexpr int gpu_link_resource(int from, int to) {
    return socket_resource(kMaxSockets, 0) + from * (kSwitchOrdinal + 1) + to;
}
constexpr int kResources = gpu_link_resource(kSwitchOrdinal + 1, 0);

struct Resource {
    double gbps;
    double job_gbps;  // taken by background load
    bool corrupts;
    bool dips;
};

/// A slowdown that comes and goes.
struct Dip {
    int resource;
    double gbps;
    double period_ns;  // 0 for one that lasts from its start to its end
    double length_ns;
    double phase_ns;
    double start_ns;
    double end_ns;
};

struct Costs {
    double cuda_init_ms;
    double gpu_context_ms;
    double open_device_ms;
    double qp_ms;
    double reg_mr_ms;
};

/// What goes wrong between an RNIC and a GPU that is not its nearest.
struct DistantGpu {
    bool refuses_registration;
    bool fails_completion;
    double read_share;
};

struct Server {
    std::array<char, 65> host_name;
    std::array<char, 4096> call_log;
    uint64_t seed;
    double jitter;
    double memory_drift;
    double cpu_load;
    bool guest;
    bool verbs_permission;
    int64_t memlock_bytes;  // negative without a limit
    int llc_kib;            // of each socket; 0 where no cache is simulated
    int llc_ways;
    int config_bytes;
    Costs costs;
    DistantGpu distant_gpu;
    int cpus_per_node;
    int node_count;
    End device_count;
    int dip_count;
    int phase;  // counts the times that a fault has begun or ended
    std::array<Node, kMaxNodes> nodes;
    std::array<Device, kMaxDevices> devices;
    std::array<Resource, kResources> resources;
    std::array<Dip, kMaxDips> dips;
    std::array<std::array<float, kMaxRootPorts>, kMaxRootPorts> peer_gbps;  // by ordinal; 0 without a ceiling

    [[nodiscard]] int cpu_count() const { return cpus_per_node * node_count; }
    [[nodiscard]] int node_of(End end) const { return is_memory(end) ? end - kMaxDevices : devices[end].node; }
    [[nodiscard]] int socket_of(End end) const { return nodes[node_of(end)].socket; }
    /// The index of the node with this id, or -1.
    [[nodiscard]] int find_node(int id) const {
        for (int node = 0; node < node_count; ++node) {
            if (nodes[node].id == id) return node;
        }
        return -1;
    }
};

constexpr uint64_t kNodeBytes = uint64_t{256} << 30;

/// The payload rate of one lane in Gb/s, at a 256-byte maximum payload.
constexpr double lane_gbps(int gen) { return std::array{28.6, 57.3, 113.0, 226.0, 451.0, 902.0}[gen - 1] / 16; }

}  // namespace sim
