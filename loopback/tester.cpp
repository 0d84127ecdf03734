#include "loopback/tester.hpp"

#include "loopback/verify.hpp"

namespace hostprobe {
namespace {

constexpr QueueShape loopback_shape{.pairs = loopback_pairs, .depth = 128, .opened = loopback_pairs};
constexpr Seconds patience_with_silence{2};

Slots slots_at(std::uint64_t address, const MemoryRegion& region, std::size_t message) {
    return {{address, region.get()}, {address + message, region.get()}};
}

template <typename Device>
void release_side_by_side(std::vector<Device> devices) {
    std::vector<std::future<void>> releases;
    releases.reserve(devices.size());
    // With no thread to be had, one is released when it is waited for.
    for (auto& device : devices)
        releases.push_back(
            std::async(std::launch::async | std::launch::deferred, [&device] { const auto last = std::move(device); }));
    for (const auto& release : releases) release.wait();
}

std::uint64_t address_of(std::span<std::byte> memory) { return reinterpret_cast<std::uint64_t>(memory.data()); }

// The first message goes here, where one that never returns holds up only this adapter.
void send_first_messages(LoopQueue& queue, const VerbsDevice& device, const Slots& slots, const Caller& caller) {
    const Burst burst{.source = slots.source, .target = slots.target, .bytes = 8, .pairs = queue.pairs()};
    if (!device.transport().traits().may_ignore_itself) {
        caller("the first RDMA write", [&] { run_burst(queue, burst); });
    } else if (const auto failure = failure_of([&] { run_burst(queue, burst, patience_with_silence); })) {
        // This wait is no driver call, since it would be taken for a hang.
        throw DriverError(Obstacle::no_loopback, failure->detail);
    }
}

std::shared_ptr<LoopQueue> open_loopback(const VerbsDevice& device, const Adapter& adapter, const Slots& slots,
                                         const Caller& caller) {
    std::shared_ptr<LoopQueue> queue;
    const auto open_at = [&](const PortAddress& address) {
        queue.reset();
        queue = std::make_shared<LoopQueue>(device, adapter.port, address, caller, loopback_shape);
        send_first_messages(*queue, device, slots, caller);
    };
    // A link-local GID is of no use where IPv6 is off, and the usual one works in a VRF on newer kernels.
    if (!adapter.vrf_address || failure_of([&] { open_at(*adapter.vrf_address); })) open_at(adapter.address);
    return queue;
}

}  // namespace

LoopbackTester::LoopbackTester(CallLog& log) : log_(log), tasks_(log) {
    const Caller host{&log};
    rnic_list_ = tasks_.start([host] { return std::make_shared<DeviceList>(list_devices(host)); });
    cuda_ = tasks_.start([host] { return load_cuda(host); });
    nvml_ = tasks_.start([host] {
        std::optional<Nvml> nvml;
        failure_of([&] { nvml.emplace(host); });
        return nvml;
    });
}

LoopbackTester::~LoopbackTester() {
    rnics_.clear();
    release_side_by_side(std::move(adapters_));
    copy_engines_.clear();
    std::vector<GpuTasks> gpus;
    for (auto& [endpoint, gpu] : gpus_) gpus.push_back(std::move(gpu));
    release_side_by_side(std::move(gpus));
}

std::vector<int> LoopbackTester::nodes_of(const std::vector<int>& memories) const {
    return transformed(memories, [&](int memory) { return testbed_.endpoints[memory].node; });
}

void LoopbackTester::start_gpu(int endpoint) {
    const auto& wanted = testbed_.endpoints[endpoint];
    if (wanted.amd && !hip_.valid()) hip_ = tasks_.start([host = Caller{&log_}] { return load_hip(host); });
    const auto own = caller(no_device, endpoint);
    auto& made = gpus_[endpoint];
    made.known_idle = tasks_.start([wanted, nvml = nvml_, own] {
        if (wanted.held) throw DriverError(Obstacle::in_use, "a job is running on it");
        return wanted.amd || (nvml.get() && nvml.get()->confirm_idle(*wanted.gpu, own));
    });
    made.open = tasks_.start([wanted, idle = made.known_idle, driver = wanted.amd ? hip_ : cuda_, own] {
        idle.get();
        auto gpu = driver.get()(*wanted.gpu, own);
        // A GPU that gives no memory fails here, and not once for each RNIC.
        if (!gpu->has_gpudirect() || !offers_memory_for_rdma(*gpu)) gpu->context_buffer();
        return gpu;
    });
}

LoopbackTester::AdapterTasks LoopbackTester::start_adapter(int index) {
    const auto& adapter = testbed_.adapters[index];
    const auto own = caller(index, no_device);
    const auto message = adapter.message_bytes();
    AdapterTasks made;
    made.rnic = tasks_.start([list = rnic_list_, adapter, own, has_gpus = !gpus_.empty()] {
        auto device = std::make_shared<VerbsDevice>(*list.get(), adapter.name, own);
        return OpenRnic{device, has_gpus && !adapter.software ? find_data_direct(*device, own) : std::nullopt};
    });
    // Each adapter has its own host memory, since RNICs that write the same cache lines slow each other.
    made.host = tasks_.start([rnic = made.rnic, nodes = memory_nodes(), message, own] {
        auto host = std::make_shared<HostRegion>(HostRegion{NumaBuffer(nodes, 2 * message)});
        const auto whole = host->buffer.whole();
        host->region = rnic.get().device->register_memory(address_of(whole), whole.size(), own);
        return host;
    });
    made.queue = tasks_.start(
        [rnic = made.rnic, host = made.host, adapter, message, own, home = testbed_.endpoints[adapter.home].node] {
            const auto memory = host.get()->buffer.part(home);
            fill_pattern(memory.first(message));
            const auto slots = slots_at(address_of(memory), host.get()->region, message);
            return open_loopback(*rnic.get().device, adapter, slots, own);
        });
    if (!adapter.ring_memories.empty()) {
        made.rings = tasks_.start([rnic = made.rnic, nodes = nodes_of(adapter.ring_memories), own,
                                   bytes = message + loopback_pairs * adapter.ring_bytes,
                                   bind = testbed_.memories().size() > 1] {
            auto rings = std::make_shared<HostRegion>(HostRegion{NumaBuffer(nodes, bytes, bind)});
            const auto whole = rings->buffer.whole();
            rings->region = rnic.get().device->register_memory(address_of(whole), whole.size(), own);
            rings->buffer.flush_from_caches();
            return rings;
        });
    }
    for (const auto& [endpoint, gpu] : gpus_) {
        const RegistrationRoutes routes{
            .c2c = testbed_.endpoints[endpoint].c2c,
            .peer_memory_worth_a_context = testbed_.peer_memory_loaded || adapter.job_path(endpoint),
            .peer_memory_first = testbed_.endpoints[endpoint].amd};
        made.gpus[endpoint] = tasks_.start(
            [rnic = made.rnic, open = gpu.open, routes = routes, path = caller(index, endpoint)]() mutable {
                routes.data_direct = rnic.get().data_direct.has_value();
                auto& opened = *open.get();
                auto registered =
                    std::make_shared<GpuPath>(GpuPath{register_gpu(*rnic.get().device, opened, routes, path)});
                if (registered->memory.route != Registration::peer_memory)
                    registered->doubt = opened.doubt_about_dma_buf();
                return registered;
            });
    }
    return made;
}

AdapterSetup LoopbackTester::collect_adapter(int index) {
    const auto& made = adapters_[index];
    AdapterSetup setup{.failure = failure_of_task(made.queue)};
    setup.paths.resize(testbed_.endpoints.size());
    if (setup.failure) return setup;

    const auto& host = *made.host.get();
    auto& rnic = rnics_[index];
    rnic.queue = made.queue.get();
    rnic.message_bytes = testbed_.adapters[index].message_bytes();
    rnic.home = host.buffer.part(testbed_.endpoints[testbed_.adapters[index].home].node);
    rnic.slots.resize(testbed_.endpoints.size());
    setup.device_clock = rnic.queue->has_clock();
    setup.data_direct = made.rnic.get().data_direct;
    for (const int memory : testbed_.memories()) {
        setup.paths[memory].failure = failure_of([&] {
            const auto part = host.buffer.part(testbed_.endpoints[memory].node);
            rnic.slots[memory] = slots_at(address_of(part), host.region, rnic.message_bytes);
        });
    }
    for (const auto& [gpu, task] : made.gpus) {
        setup.paths[gpu].failure = failure_of_task(task);
        if (setup.paths[gpu].failure) continue;
        const auto& memory = task.get()->memory;
        rnic.slots[gpu] = slots_at(memory.address, memory.region, rnic.message_bytes);
        setup.paths[gpu].registration = memory.route;
        setup.paths[gpu].data_direct_refusal = memory.data_direct_refusal;
    }
    return setup;
}

std::optional<Failure> LoopbackTester::collect_rings() {
    for (int index = 0; index < testbed_.adapter_count(); ++index) {
        const auto& task = adapters_[index].rings;
        if (!task.valid() || !rnics_[index].queue) continue;
        if (auto failure = failure_of_task(task)) {
            for (auto& rnic : rnics_) rnic.rings.clear();
            return failure;
        }
        const auto& adapter = testbed_.adapters[index];
        for (const int memory : adapter.ring_memories) {
            // A node that memory cannot be bound to has no path either.
            failure_of([&] {
                const auto part = task.get()->buffer.part(testbed_.endpoints[memory].node);
                rnics_[index].rings[memory] = {slots_at(address_of(part), task.get()->region, adapter.message_bytes()),
                                               {adapter.ring_bytes}};
            });
        }
    }
    return std::nullopt;
}

// All RNICs register the same buffer, so one that moves it moves it for each that has not pinned it by peer memory.
void LoopbackTester::distrust_dma_buf(int gpu, Setup& setup) const {
    std::optional<Failure> doubt;
    for (const auto& made : adapters_) {
        const auto& task = made.gpus.at(gpu);
        if (!failure_of_task(task) && task.get()->doubt) doubt = {Obstacle::unsupported, *task.get()->doubt};
    }
    for (int adapter = 0; doubt && adapter < testbed_.adapter_count(); ++adapter) {
        auto& path = setup.adapters[adapter].paths[gpu];
        if (!setup.ready(adapter, gpu) || path.registration == Registration::peer_memory) continue;
        // A distant RNIC may be the one that moved it, so the GPU is untested, and not at fault.
        (testbed_.adapters[adapter].job_path(gpu) ? setup.endpoints[gpu].failure : path.failure) = doubt;
    }
}

void LoopbackTester::start(const Testbed& testbed) {
    if (!adapters_.empty()) return;
    testbed_ = testbed;
    for (const int gpu : testbed_.gpus()) start_gpu(gpu);
    for (int adapter = 0; adapter < testbed_.adapter_count(); ++adapter) adapters_.push_back(start_adapter(adapter));
}

Setup LoopbackTester::collect_adapters() {
    Setup setup;
    rnics_.resize(adapters_.size());
    for (int adapter = 0; adapter < testbed_.adapter_count(); ++adapter)
        setup.adapters.push_back(collect_adapter(adapter));
    setup.ring_failure = collect_rings();
    setup.endpoints.resize(testbed_.endpoints.size());
    return setup;
}

std::optional<Setup> LoopbackTester::prepare_rnics(const Testbed& testbed, Clock::time_point until) {
    start(testbed);
    const auto ends = [&](const auto& task) {
        return !task.valid() || task.wait_until(until) == std::future_status::ready;
    };
    // What may be sent to host memory depends on whether a job has a GPU.
    const auto use_is_known = [&](const auto& gpu) {
        const auto& idle = gpu.second.known_idle;
        return ends(idle) && (failure_of_task(idle) || idle.get());
    };
    if (!std::ranges::all_of(gpus_, use_is_known) ||
        !std::ranges::all_of(adapters_, [&](const auto& made) { return ends(made.queue) && ends(made.rings); }))
        return std::nullopt;
    auto setup = collect_adapters();
    for (const auto& [gpu, made] : gpus_)
        setup.endpoints[gpu].failure = failure_of_task(made.known_idle).value_or(Failure{});
    return setup;
}

Setup LoopbackTester::prepare(const Testbed& testbed, WaitLimit patience) {
    start(testbed);
    tasks_.wait(patience);
    auto setup = collect_adapters();
    for (const auto& [gpu, made] : gpus_) {
        auto& endpoint = setup.endpoints[gpu];
        endpoint.failure = failure_of_task(made.open);
        // Where registration needed a context, its refusal is the GPU's own, and says nothing of GPUDirect.
        const auto reaches = [&, gpu = gpu](const AdapterTasks& adapter) {
            return !failure_of_task(adapter.gpus.at(gpu));
        };
        if (!endpoint.failure && std::ranges::none_of(adapters_, reaches))
            endpoint.failure = made.open.get()->context_refusal();
        endpoint.known_idle = !endpoint.failure && made.known_idle.get();
        endpoint.gpudirect = endpoint.failure || made.open.get()->has_gpudirect();
        distrust_dma_buf(gpu, setup);
    }
    return setup;
}

void LoopbackTester::move_homes(const Testbed& testbed) {
    for (int index = 0; index < testbed_.adapter_count(); ++index) {
        const int home = testbed.adapters[index].home;
        if (!rnics_[index].queue || home == testbed_.adapters[index].home) continue;
        rnics_[index].home = adapters_[index].host.get()->buffer.part(testbed_.endpoints[home].node);
        testbed_.adapters[index].home = home;
    }
}

std::optional<Failure> LoopbackTester::run_traffic(const Caller& caller, const std::function<void()>& action) {
    auto& rnic = rnics_[caller.adapter];
    if (rnic.broken) return Failure{Obstacle::unfinished, "the queue pair did not recover from an earlier error"};
    try {
        caller.traffic(action);
        return std::nullopt;
    } catch (const CompletionTimeout& error) {
        // An RNIC that did not even report its own time-out would cost as long again on each of its paths.
        rnic.broken = true;
        return error.failure();
    } catch (const DriverError& error) {
        constexpr std::chrono::seconds patience{3};
        Tasks own(log_);  // GPUs may still be opening
        const auto reconnected = own.start([queue = rnic.queue] { queue->reconnect(); });
        own.wait({Clock::now() + patience, patience});
        rnic.broken = failure_of_task(reconnected).has_value();
        return error.failure();
    }
}

std::map<int, int> LoopbackTester::busy_percents(const std::vector<int>& gpus, WaitLimit patience) {
    std::map<int, Pending<int>> asked;
    for (const int gpu : gpus) {
        asked[gpu] = tasks_.start([nvml = nvml_, address = *testbed_.endpoints[gpu].gpu, own = caller(no_device, gpu)] {
            return nvml.get() ? static_cast<int>(nvml.get()->busy_percent(address, own)) : 0;
        });
    }
    tasks_.wait(patience);
    std::map<int, int> percents;
    for (const auto& [gpu, task] : asked) {
        if (!failure_of_task(task)) percents[gpu] = task.get();
    }
    return percents;
}

std::map<int, Failure> LoopbackTester::enable_copies(const std::vector<int>& gpus, WaitLimit patience) {
    for (const int gpu : gpus) {
        if (copy_engines_.contains(gpu)) continue;
        copy_engines_[gpu] = tasks_.start([open = gpus_.at(gpu).open, nodes = memory_nodes()] {
            return std::make_shared<CopyEngine>(open.get(), nodes);
        });
    }
    tasks_.wait(patience);
    std::map<int, Failure> failures;
    for (const int gpu : gpus) {
        if (const auto failure = failure_of_task(copy_engines_[gpu])) failures[gpu] = *failure;
    }
    return failures;
}

}  // namespace hostprobe
