#include "agent/serve/counter_sampler.hpp"

#include <algorithm>
#include <utility>

#include "base/files/kernel_files.hpp"
#include "collectors/activity.hpp"
#include "diagnosis/judge.hpp"
#include "rules/counters/change.hpp"
#include "rules/gpu/judge_gpus.hpp"

namespace hostprobe {

namespace {

constexpr Seconds first_counter_window{0.25};

}  // namespace

CounterSampler::CounterSampler(std::shared_ptr<const Layout> layout, const Config& config, State& state,
                               const std::string& agent_name)
    : layout_(std::move(layout)),
      config_(config),
      gpus_{.functions = layout_->host.functions},
      counters_(layout_->host, layout_->scope, config, &state),
      sources_(counter_sources(layout_->host, layout_->scope)),
      uncore_(layout_->host, UncoreCounters::Extent::all),
      gpu_use_(layout_->host, layout_->scope, config.serve.full_check_interval),
      memory_(config.serve, state, agent_name),
      due_(after(Clock::now(), std::min(first_counter_window, config.serve.counter_interval))) {}

void CounterSampler::add_port(const CounterSource& source, const CounterReport& report, Sample& sample) {
    const auto latest = std::find_if(report.periods.rbegin(), report.periods.rend(), [](const CounterPeriod& period) {
        return period.seconds >= calibration::shortest_rate_seconds;
    });
    if (latest == report.periods.rend()) return;
    const Signals signals(*latest);
    const auto& rate = source.port->rate;
    auto& load = sample.load;
    for (const auto bytes : {Signal::bytes_sent, Signal::bytes_received}) {
        if (!rate || Gbps{signals[bytes].per_second() * 8e-9} <= *rate * calibration::busy_port_share) continue;
        load.busy = true;
        if (!load.disturbed) rnic_used_at_[component::rnic(*source.rnic)] = sampled_;
    }
    if (latest->kind == PeriodKind::under_load) return;
    if (signals[Signal::retransmits].value > 0)
        sample.resending.emplace(component::wire(*source.rnic, source.port->number).id());
    for (const auto paused : {Signal::pause_sent_us, Signal::pause_received_us})
        load.congested |= signals[paused].share_of_time() > config_.serve.pause_share;
    load.congested |= signals[Signal::drops].value > 0;
}

// A job that is seen to use no part may be about to use any.
void CounterSampler::add_use(const std::set<PciAddress>& busy_gpus, const ConnectionKeys& connections,
                             HostLoad& load) const {
    bool idle_gpu = false;
    for (const auto gpu : gpus_.gpus()) {
        if (busy_gpus.contains(gpu) || gpu_use_.held().contains(gpu)) {
            load.in_use.push_back(component::gpu(gpu));
        } else {
            idle_gpu |= layout_->scope.has(gpu);
        }
    }
    idle_gpu &= !load.in_use.empty();
    bool idle_rnic = false;
    for (const auto& rnic : layout_->host.rnics) {
        if (!contains(layout_->rnics, rnic.name)) continue;
        const auto used = value_at(rnic_used_at_, component::rnic(rnic));
        const bool connected = std::ranges::any_of(rnic.ports, [&](const auto& port) {
            return connections.contains(std::string(component::wire(rnic, port.number).id()));
        });
        if (connected || (used && sampled_ - *used < calibration::quiet_times_in_use * config_.serve.quiet)) {
            load.in_use.push_back(component::rnic(rnic));
        } else {
            idle_rnic = true;
        }
    }
    load.shared = !load.in_use.empty() && (idle_gpu || idle_rnic);
}

void CounterSampler::take(const std::shared_ptr<const GpuStates>& states) {
    if (std::exchange(gpu_states_, states) == states) return;
    may_skip_ = false;
    counters_.take_gpu_counters(*states, PeriodKind::undisturbed);
    Host host = layout_->host;
    host.gpu_states = *states;
    gpu_assessment_ = {};
    judge_gpu_states(host, config_.site, layout_->scope, kernel_files::uptime(), nullptr, gpu_assessment_);
}

std::optional<CounterSampler::Sample> CounterSampler::sample(const std::function<Context()>& ask_context) {
    const auto now = Clock::now();
    due_ = after(now, config_.serve.counter_interval);
    if (const auto context = ask_context(); std::exchange(may_skip_, false) && !context.checked) {
        gpu_use_.look(context.job, false, now);
        return std::nullopt;
    }
    sampled_ = now;
    auto uncore = uncore_.sample();
    const auto evidence = counters_.sample();
    const auto busy_gpus = sample_activity(gpus_).busy_gpus;
    const auto context = ask_context();

    Sample seen{.assessment = gpu_assessment_, .load = {.busy = !busy_gpus.empty(), .disturbed = context.checked}};
    judge_uncore(layout_->host, config_.site, uncore, seen.assessment);
    judge_counters(layout_->host, layout_->scope, evidence, seen.assessment);
    for (const auto& source : sources_) {
        const auto report = evidence.sources.find(source.key);
        if (source.port != nullptr && report != evidence.sources.end()) add_port(source, report->second, seen);
    }
    seen.assessment.add(memory_.look(std::move(uncore), context.slow_part));
    seen.actions = memory_.take_actions();
    gpu_use_.look(context.job, context.checked, sampled_);
    add_use(context.checked ? std::set<PciAddress>{} : busy_gpus, context.connections->keys, seen.load);
    may_skip_ = config_.serve.skips_quiet_counters() && !seen.load.congested && !seen.load.disturbed &&
                seen.resending.empty() && seen.assessment.verdict() == Verdict::pass && !memory_.needs_each_look();
    return seen;
}

}  // namespace hostprobe
