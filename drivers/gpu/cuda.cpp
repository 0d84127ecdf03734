#include <fmt/format.h>

#include "drivers/gpu/cuda_api.hpp"
#include "drivers/gpu/libraries.hpp"
#include "drivers/gpu/shared_context.hpp"

namespace hostprobe {
namespace {

std::string name_of(const cuda::Api& api, int result) {
    const char* name = nullptr;
    return api.error_name(result, &name) == 0 ? name : fmt::format("CUDA error {}", result);
}

class CudaGpu final : public Gpu {
  public:
    CudaGpu(std::shared_ptr<const cuda::Api> api, std::shared_ptr<SharedGpuContext> shared_context, PciAddress address,
            const Caller& caller)
        : Gpu(*api, caller),
          api_(std::move(api)),
          shared_context_(std::move(shared_context)),
          context_(std::async(std::launch::deferred, [this] { return create_context(); })),
          acquired_(std::async(std::launch::deferred,
                               [this] { return shared_context_->acquire([this] { return context_.get(); }); })),
          mapped_buffer_(std::async(std::launch::deferred, [this] { return map_without_context(); })) {
        open(address);
        // A driver older than 11.3 does not know the attribute, and registration then decides.
        int supported = 0;
        gpudirect_ =
            failure_of([&] { call(api_->attribute, &supported, cuda::attribute_gpudirect, ordinal()); }).has_value() ||
            supported != 0;
    }
    ~CudaGpu() override { release(); }

    void enter() override { make_current(context_.get()); }
    bool has_gpudirect() const override { return gpudirect_; }
    std::optional<GpuAddress> mapped_buffer() override {
        // Without the shared context, a host on which CUDA can make none would pass.
        if (failure_of([&] { mapped_buffer_.get(); }) || failure_of([&] { acquired_.get(); })) return std::nullopt;
        return mapped_buffer_.get();
    }

  private:
    void make_current(const GpuContext& context) { check(api_->set_context.name, api_->set_context(context.get())); }

    GpuContext create_context() {
        void* context = nullptr;
        check(api_->retain_context.name,
              caller()(context_creation, [&] { return api_->retain_context(&context, ordinal()); }));
        return {context, [api = api_, device = ordinal(), own = caller()](void*) {
                    own.release(context_release, [&] { api->release_context(device); });
                }};
    }

    GpuAddress map_without_context() {
        const cuda::AllocationProperties properties{.location = {.ordinal = ordinal()}};
        const cuda::Access access{properties.location};
        std::uint64_t memory = 0;
        GpuAddress address = 0;
        call(api_->create, &memory, buffer_bytes, &properties, 0);
        on_release([this, memory] { free(api_->destroy, memory); });
        call(api_->reserve, &address, buffer_bytes, 0, 0, 0);
        on_release([this, address] { free(api_->unreserve, address, buffer_bytes); });
        call(api_->map, address, buffer_bytes, 0, memory, 0);
        on_release([this, address] { free(api_->unmap, address, buffer_bytes); });
        call(api_->set_access, address, buffer_bytes, &access, 1);
        return address;
    }

    DmaBuf export_range(GpuAddress address, bool through_pcie) const {
        int file = -1;
        call(api_->export_range, &file, address, buffer_bytes, cuda::handle_dma_buf,
             through_pcie ? cuda::map_through_pcie : 0);
        return {Descriptor(file), 0, address};
    }

    DmaBuf export_buffer(bool through_pcie) override {
        int supported = 0;
        if (failure_of([&] { call(api_->attribute, &supported, cuda::attribute_dma_buf, ordinal()); }) ||
            supported == 0) {
            throw DriverError(Obstacle::unsupported,
                              "the GPU driver exports no dma-buf (it needs the open kernel modules)");
        }
        try {
            // Mapped first, so that a GPU which hangs or refuses is never the one that the others wait for.
            const auto address = mapped_buffer_.get();
            make_current(acquired_.get());
            return export_range(address, through_pcie);
        } catch (const DriverError&) {
            // The kernel refuses memory of one GPU that is exported as another's, so sharing cannot test the wrong GPU.
            enter();
            return export_range(context_buffer(), through_pcie);
        }
    }

    int open_peer(Gpu& other) override {
        return api_->enable_peer(dynamic_cast<CudaGpu&>(other).context_.get().get(), 0);
    }
    std::string error_name(int result) const override { return name_of(*api_, result); }

    std::shared_ptr<const cuda::Api> api_;
    std::shared_ptr<SharedGpuContext> shared_context_;
    std::shared_future<GpuContext> context_;
    std::shared_future<GpuContext> acquired_;
    std::shared_future<GpuAddress> mapped_buffer_;
    bool gpudirect_ = true;
};

}  // namespace

GpuDriver load_cuda(const Caller& caller) {
    const SharedLibrary library(gpu_library::cuda);
    auto api = std::make_shared<cuda::Api>();
#define HOSTPROBE_RESOLVE(member, symbol, ...) api->member = library[#symbol];
    HOSTPROBE_CUDA_SHARED_CALLS(HOSTPROBE_RESOLVE)
    HOSTPROBE_CUDA_OWN_CALLS(HOSTPROBE_RESOLVE)
#undef HOSTPROBE_RESOLVE
    if (const int result = caller(api->init.name, [&] { return api->init(0); })) {
        throw DriverError(result == gpu_system_not_ready ? Obstacle::not_ready : Obstacle::no_driver,
                          "cuInit: " + name_of(*api, result));
    }
    return [api, shared_context = std::make_shared<SharedGpuContext>()](PciAddress address, const Caller& own) {
        return std::make_shared<CudaGpu>(api, shared_context, address, own);
    };
}

}  // namespace hostprobe
