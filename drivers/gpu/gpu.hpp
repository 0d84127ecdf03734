#pragma once

#include <functional>
#include <future>
#include <mutex>

#include "drivers/call_log.hpp"
#include "drivers/shared_library.hpp"

namespace hostprobe {

constexpr int gpu_system_not_ready = 802;  // CUDA's answer until Fabric Manager has set up the NVSwitches

using GpuAddress = std::uint64_t;

// The calls that CUDA and HIP make alike, under their own names. Each gives 0 for success.
struct GpuCalls {
    Symbol<int(unsigned)> init;
    Symbol<int(int*, const char*)> device_at;
    Symbol<int(GpuAddress*, std::size_t)> allocate;
    Symbol<int(GpuAddress)> free;
    Symbol<int(void*, std::size_t, unsigned)> pin;
    Symbol<int(void*)> unpin;
    Symbol<int(GpuAddress, const void*, std::size_t, void*)> copy_in;
    Symbol<int(void*, GpuAddress, std::size_t, void*)> copy_out;
    Symbol<int(void**, unsigned)> create_event;
    Symbol<int(void*, void*)> record_event;
    Symbol<int(void*)> query_event;
    Symbol<int(float*, void*, void*)> milliseconds_between;
    Symbol<int(void*)> destroy_event;
    Symbol<int(int*, int, int)> can_access_peer;
    Symbol<int(GpuAddress, GpuAddress, std::size_t, void*)> copy_between;
};

struct DmaBuf {
    Descriptor file;
    std::uint64_t offset = 0;
    GpuAddress address = 0;
};

// One GPU, and all that this process holds on it. Several threads may use it at once.
class Gpu {
  public:
    static constexpr std::size_t buffer_bytes = 2 << 20;  // the least that the drivers allocate

    virtual ~Gpu() = default;

    // Each is made at its first use, and a refusal is thrown to every caller.
    const DmaBuf& dma_buf(bool through_pcie) { return (through_pcie ? pcie_dma_buf_ : dma_buf_).get(); }
    GpuAddress context_buffer() { return context_buffer_.get(); }
    // Why there is no `context_buffer`, if one was asked for and refused. It makes no context.
    std::optional<Failure> context_refusal() const;
    // Memory that needs no context of this GPU's own, where the driver gives such.
    virtual std::optional<GpuAddress> mapped_buffer() { return std::nullopt; }
    // False only where the driver says that this model has none.
    virtual bool has_gpudirect() const { return true; }
    // Why the dma-buf may be in host memory, now that an RNIC has registered it.
    virtual std::optional<std::string> doubt_about_dma_buf() { return std::nullopt; }

    // Makes the GPU current on this thread. The first call creates its context, which is slow.
    virtual void enter() = 0;
    GpuAddress allocate(std::size_t bytes);
    // Lets this GPU copy straight to the other's memory. False where the driver offers no such path.
    bool enable_peer_access(Gpu& other);
    // Keeps `undo` for `release`, which runs them in reverse.
    void on_release(std::function<void()> undo);

    const GpuCalls& calls() const { return calls_; }
    const Caller& caller() const { return caller_; }
    void check(const char* name, int result) const;

    template <typename Function, typename... Arguments>
    void call(const Function& function, Arguments... arguments) const {
        check(function.name, caller_(function.name, [&] { return function(arguments...); }));
    }

    template <typename Function, typename... Arguments>
    void free(const Function& function, Arguments... arguments) const {
        caller_.release(function.name, [&] { function(arguments...); });
    }

  protected:
    Gpu(const GpuCalls& calls, const Caller& caller);
    void open(PciAddress address);
    void release();
    int ordinal() const { return ordinal_; }

  private:
    virtual DmaBuf export_buffer(bool through_pcie) = 0;
    virtual int open_peer(Gpu& other) = 0;  // `other` is of the same driver
    virtual std::string error_name(int result) const = 0;

    const GpuCalls& calls_;
    Caller caller_;
    int ordinal_ = 0;
    std::shared_future<DmaBuf> dma_buf_;
    std::shared_future<DmaBuf> pcie_dma_buf_;
    std::shared_future<GpuAddress> context_buffer_;
    std::mutex undo_mutex_;
    std::vector<std::function<void()>> undo_;
};

// An initialised driver, which opens its GPUs by address.
using GpuDriver = std::function<std::shared_ptr<Gpu>(PciAddress, const Caller&)>;

GpuDriver load_cuda(const Caller& caller);
GpuDriver load_hip(const Caller& caller);

}  // namespace hostprobe
