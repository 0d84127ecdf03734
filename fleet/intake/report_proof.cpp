#include "fleet/intake/report_proof.hpp"

#include <algorithm>
#include <map>

#include "base/files/kernel_files.hpp"

namespace hostprobe {
namespace {

Component rnic_part(const RnicDigest& rnic) { return component::rnic({std::string(rnic.name), rnic.address}); }

// Probes name a first port by its RNIC alone.
Component wire_part(Word port) {
    return Component(Component::wire, std::string(port).append(port.find('/') == Word::npos ? "/1" : ""));
}

class ProofBuilder {
  public:
    explicit ProofBuilder(const ReportDigest& report) : host_(report.host) {
        const auto kind = kind_of(report);
        if (kind == ReportKind::track) return;
        if (kind == ReportKind::audit) add_registers();
        for (const auto& path : host_.paths) add_path(path);
        // A check proves its parts by paths. Probes alone would make it look like a check of no GPU.
        if (kind != ReportKind::check || !host_.paths.empty()) add_probes();
        for (const auto& finding : host_.findings) {
            if (finding.severity != Severity::fail) continue;
            mark(finding.suspects, ProofState::faulty);
            mark(finding.affected, ProofState::faulty);
        }
        for (const auto& gap : host_.gaps) mark(gap.components, ProofState::untested);
    }

    Proof proof() const { return map_values(items_); }

  private:
    ProofItem& item(const Component& part) { return items_.try_emplace(part, ProofItem{part}).first->second; }

    void credit(const Component& part, Test test) {
        auto& own = item(part);
        own.state = ProofState::proven;
        own.passed.insert(test);
    }

    void mark(const Components& parts, ProofState state) {
        for (const auto& part : parts) {
            const auto found = items_.find(part);
            if (found != items_.end() && found->second.state != ProofState::faulty) found->second = {part, state};
        }
    }

    void credit_ports(const RnicDigest& rnic) {
        for (const auto& port : rnic.ports) {
            if (port.role == PortRole::job && (port.state == PortState::active || port.state == PortState::unknown))
                credit(component::wire({.name = std::string(rnic.name)}, port.number), Test::ports);
        }
    }

    // Hand-made reports may list no RNICs.
    Component named_rnic(Word name) {
        const auto rnic = std::ranges::find(host_.rnics, name, &RnicDigest::name);
        if (rnic == host_.rnics.end()) return Component(Component::rnic, name);
        if (!items_.contains(rnic_part(*rnic))) credit_ports(*rnic);
        return rnic_part(*rnic);
    }

    void add_registers() {
        for (const auto gpu : host_.gpus) credit(component::gpu(gpu), Test::registers);
        for (const auto& rnic : host_.rnics) {
            if (!rnic.serves_jobs) continue;
            credit(rnic_part(rnic), Test::registers);
            credit_ports(rnic);
        }
    }

    void add_path(const PathDigest& path) {
        if (!path.job.value_or(true)) return;
        const bool timed = path.read_gbps || path.write_gbps;
        for (const auto& part : {named_rnic(path.rnic), Component::parse(path.endpoint)}) {
            item(part);
            if (path.faulty || (!timed && !path.latency_us)) continue;
            credit(part, Test::registers);
            credit(part, Test::traffic);
            if (timed && !host_.busy) credit(part, Test::rate);
        }
    }

    void add_probes() {
        for (const auto& pair : host_.pairs) {
            for (const auto port : {pair.from, pair.peer.empty() ? pair.to : Word()}) {
                if (port.empty() || !pair.answered()) continue;
                credit(wire_part(port), Test::r2r);
                if (host_.paths.empty()) credit(named_rnic(port.substr(0, port.find('/'))), Test::traffic);
            }
        }
    }

    const HostDigest& host_;
    std::map<Component, ProofItem> items_;
};

// The quick test for the usual report, which names no part.
bool counts_agree(const ReportDigest& report) {
    const auto& host = report.host;
    std::ptrdiff_t gpus = 0;
    std::ptrdiff_t rnics = 0;
    if (report.states_proof) {
        for (const auto& item : *report.proof) {
            gpus += item.component.is(Component::gpu) ? 1 : 0;
            rnics += item.component.is(Component::rnic) ? 1 : 0;
        }
    } else {
        std::vector<const char*> seen;  // equal words are at one address
        const auto is_new = [&](Word name) {
            return !contains(seen, name.data()) && (seen.push_back(name.data()), true);
        };
        for (const auto& path : host.paths) {
            if (!path.job.value_or(true)) continue;
            rnics += is_new(path.rnic) ? 1 : 0;
            gpus += is_new(path.endpoint) && Component::is_of(Component::gpu, path.endpoint) ? 1 : 0;
        }
    }
    return gpus >= std::ssize(host.gpus) && rnics >= std::ranges::count(host.rnics, true, &RnicDigest::serves_jobs);
}

Word server_model(const HostDigest& host) {
    const auto found = std::ranges::find(host.settings, "server", &SettingDigest::name);
    return found == host.settings.end() ? Word() : found->value;
}

bool differ(std::string_view one, std::string_view other) { return !one.empty() && !other.empty() && one != other; }

// A repair may replace an RNIC, but hardly all of several. Some boards all have one UUID.
bool identities_differ(const ReportDigest& earlier, const ReportDigest& later) {
    if (differ(earlier.board_id, later.board_id)) return true;
    if (!differ(earlier.rnic_ids, later.rnic_ids)) return false;
    const auto before = kernel_files::words(earlier.rnic_ids);
    const auto after = kernel_files::words(later.rnic_ids);
    if (std::ranges::find_first_of(before, after) != before.end()) return false;
    return before.size() > 1 || earlier.board_id.empty() || later.board_id.empty();
}

// A repair may bring a device back, but takes none away.
bool hardware_differs(const ReportDigest& earlier, const ReportDigest& later) {
    const auto& before = earlier.host;
    const auto& after = later.host;
    if (differ(server_model(before), server_model(after))) return true;
    if ((before.gpus.empty() && before.rnics.empty()) || (after.gpus.empty() && after.rnics.empty())) return false;
    const bool lacked = std::ranges::any_of(before.findings, [](const Finding& finding) {
        return finding.code.has(trait::about_device | trait::about_device_count);
    });
    if (after.gpus.size() > before.gpus.size() && !lacked) return true;

    const bool same_board = !earlier.board_id.empty() && earlier.board_id == later.board_id;
    const auto model = [](const HostDigest& host, PciAddress address) {
        const auto found = std::ranges::find(host.functions, address, &FunctionDigest::address);
        return found == host.functions.end() ? Word() : found->id;
    };
    const auto other_model = [&](PciAddress address) {
        return !same_board && differ(model(before, address), model(after, address));
    };
    return std::ranges::any_of(before.gpus,
                               [&](PciAddress gpu) { return !contains(after.gpus, gpu) || other_model(gpu); }) ||
           std::ranges::any_of(before.rnics, [&](const RnicDigest& rnic) {
               return rnic.serves_jobs && rnic.address &&
                      (std::ranges::count(after.rnics, rnic.address, &RnicDigest::address) == 0 ||
                       other_model(*rnic.address));
           });
}

}  // namespace

const Proof& proof_of(const ReportDigest& report) {
    if (!report.proof) report.proof = std::make_shared<const Proof>(ProofBuilder(report).proof());
    return *report.proof;
}

Components parts_left_out(const ReportDigest& report) {
    const auto kind = kind_of(report);
    const bool shows_scope = report.states_proof
                                 ? kind == ReportKind::check || kind == ReportKind::audit || kind == ReportKind::serve
                                 : kind == ReportKind::check && !report.host.paths.empty();
    if (!shows_scope || counts_agree(report)) return {};
    auto parts = transformed(report.host.gpus, component::gpu);
    for (const auto& rnic : report.host.rnics) {
        if (rnic.serves_jobs) parts.push_back(rnic_part(rnic));
    }
    const auto& proof = proof_of(report);
    std::erase_if(parts,
                  [&](const Component& part) { return std::ranges::count(proof, part, &ProofItem::component) > 0; });
    return parts;
}

bool may_be_same_machine(const ReportDigest& earlier, const ReportDigest& later) {
    return !identities_differ(earlier, later) && !hardware_differs(earlier, later);
}

}  // namespace hostprobe
