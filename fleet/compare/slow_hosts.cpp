#include "fleet/compare/slow_hosts.hpp"

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "fleet/compare/usual_rate.hpp"
#include "model/host/labels.hpp"
#include "report/summary.hpp"

namespace hostprobe::fleet_rules {
namespace {

// One rate on all the hosts that measured it.
struct RateSeries {
    std::vector<Gbps> rates;
    UsualRate usual;
};

// A device's best job path: a GPU's to any RNIC, and an RNIC's to memory. Its others may be single samples.
struct PathSample {
    const Device* device = nullptr;
    const Device* rnic = nullptr;
    Word endpoint;
    Gbps rate;
    std::uint64_t partners = 0;  // a bit for each RNIC that was tried, since each has its own way to a GPU
    bool faulty = false;
    const RateSeries* series = nullptr;

    bool judged() const { return series != nullptr && series->usual.best > Gbps{}; }
    double loss() const { return judged() ? 1 - rate / series->usual.best : 0; }
};

bool partly_tested(const HostDigest& host) {
    return !host.gaps.empty() && std::ranges::any_of(host.reports, [](const ReportStamp& report) {
        const auto kind = report_kind(report.command);
        return report.verdict >= Verdict::unknown && kind != ReportKind::r2r && kind != ReportKind::bandwidth &&
               kind != ReportKind::audit;
    });
}

bool is_software(const Device& rnic) {
    return std::ranges::count(rnic.settings, "transport", &SettingDigest::name) > 0;
}

// By device.
std::vector<PathSample> samples_of(const ComparedHost& member) {
    std::vector<PathSample> samples(member.devices.size());
    for (const auto& path : member.host->paths) {
        if (!path.job.value_or(true)) continue;
        const auto* rnic = member.rnic(path.rnic);
        const auto* device = Component::is_of(Component::gpu, path.endpoint) ? member.gpu(path.endpoint) : rnic;
        if (rnic == nullptr || device == nullptr || rnic->place == no_place || device->place == no_place ||
            is_software(*rnic))
            continue;
        auto& sample = samples[device - member.devices.data()];
        sample.faulty |= path.faulty;
        const Gbps rate{std::min(path.read_gbps.value_or(0), path.write_gbps.value_or(0))};
        if (rate > Gbps{}) sample.partners |= std::uint64_t{1} << (rnic->place % 64);
        if (rate > sample.rate) sample = {device, rnic, path.endpoint, rate, sample.partners, sample.faulty};
    }
    return samples;
}

Components with_link(const Device& device) {
    if (!device.address) return {device.component()};
    return {device.component(), component::pcie(*device.address)};
}

class RateComparer {
  public:
    RateComparer(const ComparedHost& member, const Site& site, Differences& differences)
        : member_(member), site_(site), differences_(differences) {}

    void job_paths(const std::vector<PathSample>& samples) {
        std::vector<bool> blamed(samples.size());
        std::vector<Gbps> proven(samples.size());  // for each RNIC, by its GPUs
        for (const auto& sample : samples) {
            if (sample.device == nullptr || !sample.device->model.gpu) continue;
            const auto rnic = sample.rnic - member_.devices.data();
            proven[rnic] = std::max(proven[rnic], sample.rate);
            if (sample.loss() < site_.warn_loss) continue;
            const auto& to_memory = samples[rnic];
            if (to_memory.loss() >= sample.loss() * calibration::fleet_rnic_loss_share) {
                blamed[rnic] = true;
                add("RNIC paths", sample, with_link(*sample.rnic));
                continue;
            }
            auto suspects = with_link(*sample.device);
            if (!to_memory.judged()) std::ranges::copy(with_link(*sample.rnic), std::back_inserter(suspects));
            add("GPU paths", sample, suspects);
        }
        for (std::size_t index = 0; index < samples.size(); ++index) {
            const auto& sample = samples[index];
            if (sample.device == nullptr || sample.device->model.gpu || blamed[index] || sample.loss() < memory_loss())
                continue;
            const bool cleared = proven[index] * (1 - site_.warn_loss) > sample.rate;
            auto suspects = cleared ? Components{} : with_link(*sample.rnic);
            suspects.push_back(Component::parse(sample.endpoint));
            for (std::size_t level = 2; level < sample.rnic->lineage.size(); level += 2)
                suspects.push_back(component::pcie(sample.rnic->lineage[level]->address));
            add("paths to memory", sample, suspects);
        }
    }

    // These only warn. Jobs do not depend on what memory and socket links carry at most, and a host fails its own
    // GPUs' links.
    void platform_link(Word link, Gbps rate, const UsualRate& usual) {
        if (usual.best == Gbps{} || rate > usual.best * (1 - memory_loss())) return;
        const auto part = Component::parse(link.substr(0, link.find(' ')));
        const auto* const what = part.is(Component::memory)   ? "memory nodes"
                                 : part.is(Component::nvlink) ? "links between GPUs"
                                                              : "socket links";
        slow_.push_back({difference(what, rate, usual.best, {part})});
    }

    bool found_any() const { return found_any_; }

    // Paths of one topic share the worst severity, so that they stay one finding.
    std::vector<SlowPath> take() {
        for (auto& one : slow_) {
            for (const auto& other : slow_) {
                if (other.difference.topic == one.difference.topic)
                    one.difference.severity = std::max(one.difference.severity, other.difference.severity);
            }
        }
        return std::move(slow_);
    }

  private:
    double memory_loss() const { return std::max(site_.warn_loss, calibration::fleet_memory_loss); }

    static Difference difference(const char* what, Gbps rate, Gbps usual, Components suspects) {
        return {Code::fleet_slow,
                Severity::warn,
                fmt::format("{} run at {} Gb/s, and at {} on identical hosts", what, figure(rate), figure(usual)),
                fmt::format(
                    "{} run as slowly as {} Gb/s, which is {:.0f}% below the {} Gb/s of hosts with the same hardware.",
                    what, figure(rate), 100 * (1 - rate / usual), figure(usual)),
                {{"measured_gbps", rate.value}, {"expected_gbps", usual.value}},
                std::move(suspects),
                what,
                1 - rate / usual};
    }

    void add(const char* what, const PathSample& sample, Components suspects) {
        found_any_ = true;
        differences_.mark_deviating(member_);
        const auto& usual = sample.series->usual;
        const auto severity = sample.rate <= usual.agreed * (1 - site_.fail_loss) ? Severity::fail : Severity::warn;
        auto concerned = suspects;
        concerned.push_back(sample.rnic->component());
        if (already_reported(member_, trait::explains_slowness, concerned)) return;
        // A host can only warn that it is uniformly slow, so the fleet may still fail it.
        if (already_reported(member_, trait::uniformly_slow, concerned, severity)) return;
        slow_.push_back({difference(what, sample.rate, usual.best, std::move(suspects)),
                         {sample.device->place, sample.rnic->place}});
        slow_.back().difference.severity = severity;
    }

    const ComparedHost& member_;
    const Site& site_;
    Differences& differences_;
    std::vector<SlowPath> slow_;
    bool found_any_ = false;
};

// What memory and socket links are seen to carry depends on all the RNICs that load them.
template <typename Visit>
void visit_platform_links(const HardwareGroup& kind, const ComparedHost& member, const Visit& visit) {
    const auto& known = member.host->baseline;
    if (!known || member.devices.size() != kind.reference.devices.size()) return;
    for (const auto& [link, rate] : known->links) {
        if (is_memory_or_socket(link) || Component::is_of(Component::nvlink, link))
            visit(std::pair(known->memory_nodes, link), Gbps{rate});
    }
}

}  // namespace

KindRates compare_rates(const HardwareGroup& kind, const Site& site, Differences& differences) {
    const auto& members = kind.members;
    KindRates result{std::vector<std::vector<SlowPath>>(members.size())};
    std::map<std::pair<int, std::uint64_t>, RateSeries> paths;
    std::map<std::pair<int, Word>, RateSeries> links;
    std::vector<std::vector<PathSample>> samples(members.size());
    for (std::size_t index = 0; index < members.size(); ++index) {
        const auto& host = *members[index].host;
        if (host.paths.empty()) continue;
        if (host.busy || partly_tested(host)) {
            result.unjudged.push_back(host.name);
            continue;
        }
        samples[index] = samples_of(members[index]);
        for (auto& sample : samples[index]) {
            if (sample.device == nullptr || sample.faulty) continue;
            auto& series = paths[{sample.device->place, sample.partners}];
            series.rates.push_back(sample.rate);
            sample.series = &series;
        }
        visit_platform_links(kind, members[index], [&](auto key, Gbps rate) { links[key].rates.push_back(rate); });
    }

    std::vector<Gbps> to_gpus;
    std::vector<Gbps> to_memory;
    for (auto& [key, series] : paths) {
        const bool gpu = kind.reference.devices[key.first].model.gpu;
        const bool enough = series.rates.size() >= calibration::fleet_least_hosts;
        series.usual = usual_rate(std::move(series.rates), !gpu);
        result.scattered |= enough && series.usual.best == Gbps{};
        if (series.usual.best > Gbps{}) (gpu ? to_gpus : to_memory).push_back(series.usual.best);
    }
    for (auto& [key, series] : links) series.usual = usual_rate(std::move(series.rates), true);
    if (!to_gpus.empty()) result.to_gpus = quantile(to_gpus, 0.5);
    if (!to_memory.empty()) result.to_memory = quantile(to_memory, 0.5);

    for (std::size_t index = 0; index < members.size(); ++index) {
        if (samples[index].empty()) continue;
        RateComparer comparer(members[index], site, differences);
        comparer.job_paths(samples[index]);
        if (!comparer.found_any()) {
            visit_platform_links(kind, members[index], [&](auto key, Gbps rate) {
                comparer.platform_link(key.second, rate, links.at(key).usual);
            });
        }
        result.slow[index] = comparer.take();
    }
    return result;
}

}  // namespace hostprobe::fleet_rules
