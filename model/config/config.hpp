#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/calibration.hpp"
#include "model/config/policy.hpp"
#include "model/findings/finding.hpp"
#include "model/host/site.hpp"

namespace hostprobe {

struct CounterPolicy {
    int hold_seconds = calibration::fault_hold_seconds;
    int flap_limit = calibration::flap_limit;
    int flap_window_seconds = calibration::flap_window_seconds;
    double pause_share = calibration::pause_share;
};

// The field from which a port takes a packet's priority: the VLAN tag's PCP, or the IP header's DSCP.
enum class Trust { pcp, dscp };

// What the site declares of its RoCE fabric.
struct RoceProfile {
    bool lossless = false;
    std::optional<int> traffic_class;  // the whole TOS byte that jobs send, as NCCL_IB_TC
    std::optional<int> priority;       // the one that jobs' traffic must travel on
    std::optional<Trust> trust;
    std::optional<bool> ecn;
    std::optional<int> cnp_dscp;
    std::optional<int> mtu;  // RoCE's own, from 256 to 4096
    std::optional<double> cable_m;
    bool cross_rail = false;  // jobs send between rails

    std::optional<int> dscp() const { return traffic_class ? std::optional(*traffic_class >> 2) : std::nullopt; }
};

constexpr int smallest_roce_mtu = 256;
constexpr int largest_roce_mtu = 4096;

// The largest payload of a verbs packet that fits an interface's MTU, by the kernel's allowance for headers.
constexpr int roce_mtu(int interface_mtu) {
    constexpr int header_bytes = 96;
    int size = largest_roce_mtu;
    while (size > smallest_roce_mtu && size + header_bytes > interface_mtu) size /= 2;
    return size;
}

// What the site declares of the network between its RNICs.
struct R2rSettings {
    bool in_check = true;
    bool one_rail = false;                            // every job port reaches every other
    std::vector<std::vector<std::string>> rails;      // ports, as "mlx5_0" or "mlx5_0/1", that reach each other
    double warn_loss = calibration::warn_probe_loss;  // shares of a wire's probes
    double fail_loss = calibration::fail_probe_loss;
    std::optional<Microseconds> max_rtt;
    int service_level = 0;
    bool trace = false;
    bool ask_switches = true;  // on InfiniBand, about the routes of suspect pairs
    int trace_paths = 0;       // equal-cost paths between two ports; 0 to learn it from the traces
};

// What the site declares of its fabric under load.
struct BandwidthSettings {
    std::optional<double> max_oversubscription;  // 1 for a fabric that must carry all its ports' rates at once
};

constexpr std::string_view default_key_file = "/etc/hostprobe/key";

struct NetworkSettings {
    std::string listen;              // --listen overrides it; empty for the default, on loopback
    std::vector<std::string> peers;  // --peers overrides it
    int max_peers = 8;
    std::string key_file;  // empty for the default, which may be absent
    std::string tls_certificate;
    std::string tls_key;  // empty when the certificate's file holds it
    std::string tls_ca;   // empty for the system's

    bool asks_with_tls() const { return !tls_certificate.empty() || !tls_ca.empty(); }
};

// RHCC's control of memory bandwidth.
struct RhccSettings {
    std::string group;  // the resctrl group that may be slowed; empty to leave the control off
    int least_percent = calibration::rhcc_least_percent;
    double occupancy = calibration::high_iio_occupancy;
};

struct ServeSettings {
    Seconds counter_interval{1};
    Seconds full_check_interval{300};
    Seconds busy_probe_interval{60};
    Seconds gpu_pairs_interval{3600};                // between the full checks that also copy between all GPUs
    Seconds quiet{5};                                // without a job or its traffic, before a full check
    Seconds confirm{1};                              // before the full check that confirms a change
    Seconds clear = calibration::alarm_clear_time;   // for which an alarm from counters or R2R must be absent
    Seconds stall = calibration::source_stall_time;  // after which a source that says nothing makes the verdict unknown

    // Most counters are a command to the firmware, and reading them is most of what the agent costs. So while they are
    // quiet, every second reading is left out.
    bool skips_quiet_counters() const { return counter_interval <= Seconds{1}; }
    std::optional<Seconds> stale;
    double pause_share = calibration::pause_share;
    std::vector<std::string> daemons;  // programs that hold devices and are no jobs, beside the known ones
    RhccSettings rhcc;

    Seconds full_check_lifetime() const {
        return stale.value_or(
            std::max(calibration::full_check_lifetime, calibration::full_check_intervals * full_check_interval));
    }
};

// How verdicts take a node out of service, under Slurm and Kubernetes alike.
struct GateSettings {
    bool shadow = false;  // say what would be done, and do nothing
    bool act_on_unknown = false;
    double max_share = calibration::gate_max_share;
    double max_certain_share = calibration::gate_max_certain_share;
    Seconds max_age = calibration::gate_max_age;  // of a pass that a prolog reuses
    std::string slurm_bin;  // the folder of scontrol and sinfo, where that is not found from slurmd

    bool takes_out(Verdict verdict) const {
        return verdict == Verdict::fail || (verdict == Verdict::unknown && act_on_unknown);
    }
    // How many of a cluster's nodes may be out at once, counting the one that has just failed.
    int cap(int nodes, bool certain) const {
        const double share = certain ? std::max(max_share, max_certain_share) : max_share;
        return std::max(1, static_cast<int>(nodes * share + 1e-9));
    }
};

constexpr auto object_name_letters = "abcdefghijklmnopqrstuvwxyz0123456789.-";

struct KubernetesSettings {
    bool enabled = false;
    bool taint = false;
    std::string daemon_set = "hostprobe";  // whose nodes the cap is a share of
    std::string account_dir = "/var/run/secrets/kubernetes.io/serviceaccount";
    // NVIDIA's operators put these on the nodes whose drivers they run in pods.
    std::vector<std::string> soft_taint_labels{"nvidia.com/gpu.deploy.driver",
                                               "network.nvidia.com/operator.mofed.wait"};
    Seconds heartbeat{300};
    Seconds claim_lifetime = calibration::gate_claim_lifetime;  // of a claim on the cap whose node has no taint
    Seconds unknown_patience =
        calibration::gate_unknown_patience;  // before `unknown` taints, where the site asks for that
};

// Each lists the versions that the site accepts, and is empty for any.
struct DeclaredVersions {
    std::vector<std::string> rnic_firmware;
    std::vector<std::string> rnic_driver;
    std::vector<std::string> gpu_driver;
    std::vector<std::string> bios;
    std::vector<std::string> kernel;
};

struct Config {
    std::string text;  // of all its files and for all hosts, for captures
    Site site;
    CounterPolicy counters;
    RoceProfile roce;
    R2rSettings r2r;
    NetworkSettings network;
    ServeSettings serve;
    GateSettings gate;
    KubernetesSettings kubernetes;
    BandwidthSettings bandwidth;
    DeclaredVersions versions;
    FindingPolicy policy;
};

}  // namespace hostprobe
