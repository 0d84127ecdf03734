// The GPU driver's devices, contexts and memory.
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "gpu/driver.hpp"
#include "runtime/driver.hpp"
#include "world/gpu_links.hpp"
#include "world/labels.hpp"

namespace sim {
namespace {

/// The list ends at the first entry that names no GPU.
std::vector<End> visible_gpus(const std::vector<End>& offered, const char* list) {
    if (!list) return offered;
    std::vector<End> visible;
    std::istringstream entries(list);
    for (std::string entry; std::getline(entries >> std::ws, entry, ',');) {
        size_t ordinal = 0;
        while (ordinal < offered.size() && entry != std::to_string(ordinal) &&
               !(entry.size() > 4 && gpu_uuid(offered[ordinal]).starts_with(entry))) {
            ++ordinal;
        }
        if (ordinal == offered.size()) break;
        visible.push_back(offered[ordinal]);
    }
    return visible;
}

}  // namespace

std::vector<End> offered_gpus(bool amd) {
    std::vector<End> gpus;
    for (End index = 0; index < server().device_count; ++index) {
        const Device& device = server().devices[index];
        if (device.kind == Kind::Gpu && device.gpu.amd == amd && !device.gone) gpus.push_back(index);
    }
    std::ranges::sort(gpus, {}, [](End gpu) { return std::string_view(server().devices[gpu].bdf.data()); });
    return gpus;
}

End find_gpu(const std::vector<End>& gpus, const char* bus_id) {
    unsigned domain = 0;
    unsigned bus = 0;
    unsigned slot = 0;
    unsigned function = 0;
    if (std::sscanf(bus_id, "%x:%x:%x.%x", &domain, &bus, &slot, &function) < 3) {
        domain = 0;
        if (std::sscanf(bus_id, "%x:%x.%x", &bus, &slot, &function) < 3) return kNoEnd;
    }
    const std::string bdf = fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, slot, function);
    const auto found = std::ranges::find_if(gpus, [&](End gpu) { return bdf == server().devices[gpu].bdf.data(); });
    return found == gpus.end() ? kNoEnd : *found;
}

std::string gpu_uuid(End gpu) { return part_label(server(), gpu).uuid; }

std::vector<pid_t> gpu_processes(End gpu) {
    constexpr pid_t kJobProcess = 4'190'000;
    std::vector<pid_t> processes;
    if (server().devices[gpu].gpu.job) processes.push_back(kJobProcess);
    const WorldLock lock;
    for (int slot = 0; slot < kMaxGpuContexts; ++slot) {
        const pid_t owner = world().context_owners[slot];
        if (owner != 0 && world().context_gpus[slot] == gpu && is_alive(owner)) processes.push_back(owner);
    }
    return processes;
}

Status GpuDriver::initialize(const char* call) {
    std::call_once(started_, [&] {
        slow_call(call, kNoEnd, server().costs.cuda_init_ms);
        gpus_ = visible_gpus(offered_gpus(amd_), std::getenv(visibility_variable_));
        initialized_ = !gpus_.empty();
    });
    // Without Fabric Manager, CUDA does not start at all.
    constexpr int kSystemNotReady = 802;
    const auto waits = [](End gpu) { return server().devices[gpu].gpu.driver_error == kSystemNotReady; };
    if (initialized_ && !amd_ && std::ranges::all_of(gpus_, waits)) return static_cast<Status>(kSystemNotReady);
    return initialized_ ? Status::Success : Status::NoDevice;
}

Status GpuDriver::check(int ordinal) const {
    if (!initialized_) return Status::NotInitialized;
    return ordinal >= 0 && ordinal < std::ssize(gpus_) ? Status::Success : Status::InvalidDevice;
}

Status GpuDriver::ordinal_by_bus_id(int* ordinal, const char* bus_id) const {
    if (!initialized_) return Status::NotInitialized;
    if (!ordinal || !bus_id) return Status::InvalidValue;
    const auto found = std::ranges::find(gpus_, find_gpu(gpus_, bus_id));
    if (found == gpus_.end()) return Status::InvalidDevice;
    *ordinal = static_cast<int>(found - gpus_.begin());
    return Status::Success;
}

Status GpuDriver::bus_id(char* text, int size, int ordinal) const {
    if (const Status status = check(ordinal); status != Status::Success) return status;
    if (!text || size <= 0) return Status::InvalidValue;
    std::string bdf = server().devices[gpus_[ordinal]].bdf.data();
    if (!amd_) std::ranges::transform(bdf, bdf.begin(), ::toupper);
    std::snprintf(text, size, "%s", bdf.c_str());
    return Status::Success;
}

Status GpuDriver::retain_context(End gpu, const char* call) {
    if (server().devices[gpu].hangs) slow_call(call, gpu);
    GpuContext& context = contexts_[gpu];
    const std::lock_guard opening(context.opening);
    if (context.users == 0) {
        serial_call(call, gpu, server().costs.gpu_context_ms);
        const Gpu& device = server().devices[gpu].gpu;
        if (device.mig) return Status::NotSupported;
        if (device.driver_error != 0) return static_cast<Status>(device.driver_error);
        if (device.context_error != 0) return static_cast<Status>(device.context_error);
        if (device.exclusive && !gpu_processes(gpu).empty()) return Status::Unavailable;
        auto stream = Stream::create(gpu, true);
        const std::lock_guard tables(mutex_);
        const WorldLock lock;
        context.slot = stream ? claim_slot(world().context_owners) : -1;
        if (context.slot < 0) return Status::OutOfMemory;
        world().context_gpus[context.slot] = gpu;
        context.default_stream.swap(stream);
    }
    ++context.users;
    return Status::Success;
}

Status GpuDriver::release_context(End gpu, const char* call) {
    GpuContext& context = contexts_[gpu];
    const std::lock_guard opening(context.opening);
    if (context.users == 0) return Status::InvalidContext;
    if (--context.users > 0) return Status::Success;
    release_call(call, gpu);
    const std::lock_guard tables(mutex_);
    std::erase_if(streams_, [&](const auto& entry) { return entry.second->gpu == gpu; });
    std::erase_if(events_, [&](const auto& entry) { return entry.second->gpu == gpu; });
    std::erase_if(peer_access_, [&](const auto& pair) { return pair.first == gpu || pair.second == gpu; });
    context.default_stream.reset();
    const WorldLock lock;
    world().context_owners[context.slot] = 0;
    return Status::Success;
}

bool GpuDriver::has_context(End gpu) { return gpu != kNoEnd && contexts_[gpu].users > 0; }

Status GpuDriver::can_access_peer(int* possible, int ordinal, int peer_ordinal) const {
    for (const int each : {ordinal, peer_ordinal}) {
        if (const Status status = check(each); status != Status::Success) return status;
    }
    if (!possible) return Status::InvalidValue;
    *possible = allows_peer_access(server(), gpus_[ordinal], gpus_[peer_ordinal]);
    return Status::Success;
}

Status GpuDriver::enable_peer_access(End gpu, End peer, unsigned flags) {
    if (flags != 0) return Status::InvalidValue;
    if (!allows_peer_access(server(), gpu, peer)) return Status::PeerAccessUnsupported;
    const std::lock_guard tables(mutex_);
    return peer_access_.emplace(gpu, peer).second ? Status::Success : Status::PeerAccessAlreadyEnabled;
}

bool GpuDriver::has_peer_access(End a, End b) {
    const std::lock_guard tables(mutex_);
    return peer_access_.contains({a, b}) || peer_access_.contains({b, a});
}

Status GpuDriver::allocate(End gpu, size_t size, uintptr_t* address, const char* call) {
    if (!address || size == 0) return Status::InvalidValue;
    slow_call(call, gpu);
    *address = allocate_gpu_memory(gpu, size);
    return *address ? Status::Success : Status::OutOfMemory;
}

Status GpuDriver::free(uintptr_t address, const char* call) {
    if (address == 0) return Status::Success;
    const End gpu = free_gpu_memory(address);
    if (gpu == kNoEnd) return Status::InvalidValue;
    release_call(call, gpu);
    synchronize(gpu);
    return Status::Success;
}

Status GpuDriver::pin(void* memory, size_t size) {
    const auto start = reinterpret_cast<uintptr_t>(memory);
    if (!memory || size == 0 || is_gpu_address(start)) return Status::InvalidValue;
    const std::lock_guard tables(mutex_);
    const auto after = pinned_.lower_bound(start + size);
    if (after != pinned_.begin() && std::prev(after)->first + std::prev(after)->second > start) {
        return Status::AlreadyRegistered;
    }
    pinned_[start] = size;
    return Status::Success;
}

Status GpuDriver::unpin(void* memory) {
    if (!is_pinned(reinterpret_cast<uintptr_t>(memory), 1)) return Status::NotRegistered;
    for (const End gpu : gpus_) synchronize(gpu);
    const std::lock_guard tables(mutex_);
    return pinned_.erase(reinterpret_cast<uintptr_t>(memory)) ? Status::Success : Status::NotRegistered;
}

bool GpuDriver::is_pinned(uintptr_t address, size_t length) {
    const std::lock_guard tables(mutex_);
    const auto after = pinned_.upper_bound(address);
    return after != pinned_.begin() && address + length <= std::prev(after)->first + std::prev(after)->second;
}

Status GpuDriver::allocate_pinned(void** memory, size_t size) {
    if (!memory || size == 0) return Status::InvalidValue;
    *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return *memory == MAP_FAILED ? Status::OutOfMemory : pin(*memory, size);
}

Status GpuDriver::free_pinned(void* memory) {
    std::unique_lock tables(mutex_);
    const auto found = pinned_.find(reinterpret_cast<uintptr_t>(memory));
    if (found == pinned_.end()) return Status::InvalidValue;
    const size_t size = found->second;
    tables.unlock();
    unpin(memory);
    munmap(memory, size);
    return Status::Success;
}

}  // namespace sim
