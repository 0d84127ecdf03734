#include "drivers/gpu/gpu.hpp"

#include <fmt/format.h>

#include <array>

namespace hostprobe {
namespace {

// CUDA and HIP number these alike.
constexpr int out_of_memory = 2;
constexpr int device_unavailable = 46;  // CUDA's answer when another process holds an exclusive GPU
constexpr int ecc_uncorrectable = 214;
constexpr std::array start_failures{3, 100, 101, 999};  // not initialised, no device, invalid device, unknown

Obstacle obstacle_of(int result) {
    if (result == out_of_memory || result == device_unavailable) return Obstacle::in_use;
    if (result == gpu_system_not_ready) return Obstacle::not_ready;
    if (contains(start_failures, result)) return Obstacle::not_started;
    return result == ecc_uncorrectable ? Obstacle::fault : Obstacle::other;
}

}  // namespace

Gpu::Gpu(const GpuCalls& calls, const Caller& caller)
    : calls_(calls),
      caller_(caller),
      dma_buf_(std::async(std::launch::deferred, [this] { return export_buffer(false); })),
      pcie_dma_buf_(std::async(std::launch::deferred, [this] { return export_buffer(true); })),
      context_buffer_(std::async(std::launch::deferred, [this] { return allocate(buffer_bytes); })) {}

void Gpu::open(PciAddress address) {
    const auto failure = failure_of([&] { call(calls_.device_at, &ordinal_, address.str().c_str()); });
    // A GPU that the driver does not list may only be kept from this container or cgroup.
    if (failure)
        throw DriverError(failure->obstacle == Obstacle::not_started ? Obstacle::other : failure->obstacle,
                          failure->detail);
}

std::optional<Failure> Gpu::context_refusal() const {
    if (context_buffer_.wait_for(Seconds(0)) != std::future_status::ready) return std::nullopt;
    return failure_of([&] { context_buffer_.get(); });
}

GpuAddress Gpu::allocate(std::size_t bytes) {
    enter();
    GpuAddress address = 0;
    call(calls_.allocate, &address, bytes);
    on_release([this, address] {
        enter();
        free(calls_.free, address);
    });
    return address;
}

bool Gpu::enable_peer_access(Gpu& other) {
    constexpr int already_enabled = 704;
    constexpr int too_many_peers = 711;  // without NVSwitches, a GPU has at most eight
    int possible = 0;
    if (&calls_ == &other.calls_) call(calls_.can_access_peer, &possible, ordinal_, other.ordinal_);
    if (possible == 0) return false;
    enter();
    const int result = caller_("enabling peer access", [&] { return open_peer(other); });
    if (result == too_many_peers) return false;
    check("enabling peer access", result == already_enabled ? 0 : result);
    return true;
}

void Gpu::on_release(std::function<void()> undo) {
    const std::lock_guard lock(undo_mutex_);
    undo_.push_back(std::move(undo));
}

void Gpu::release() {
    dma_buf_ = pcie_dma_buf_ = {};
    // What a failing driver will not free now, the kernel frees when the worker exits.
    for (; !undo_.empty(); undo_.pop_back()) failure_of(undo_.back());
}

void Gpu::check(const char* name, int result) const {
    if (result != 0) throw DriverError(obstacle_of(result), fmt::format("{}: {}", name, error_name(result)));
}

}  // namespace hostprobe
