#include "drivers/gpu/registration.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace hostprobe {
namespace {

// These arrived in rdma-core 54, later than the oldest that hostprobe builds with.
struct Mlx5Api {
    Symbol<bool(ibv_device*)> is_supported;
    Symbol<int(ibv_context*, char*, std::size_t)> data_direct_path;
    Symbol<ibv_mr*(ibv_pd*, std::uint64_t, std::size_t, std::uint64_t, int, int, int)> register_dma_buf;
};
constexpr int access_data_direct = 1;

const Mlx5Api& mlx5() {
    static const Mlx5Api api = []() -> Mlx5Api {
        try {
            const SharedLibrary library({"libmlx5.so.1"});
            return {library["mlx5dv_is_supported"], library["mlx5dv_get_data_direct_sysfs_path"],
                    library["mlx5dv_reg_dmabuf_mr"]};
        } catch (const DriverError&) {
            return {};
        }
    }();
    return api;
}

GpuRegion by_data_direct(const VerbsDevice& device, const DmaBuf& buffer, const Caller& caller) {
    auto* region = create(caller, mlx5().register_dma_buf.name, [&] {
        return mlx5().register_dma_buf(device.domain(), buffer.offset, Gpu::buffer_bytes, buffer.address,
                                       buffer.file.get(), static_cast<int>(device.access()), access_data_direct);
    });
    return {MemoryRegion(region, {caller}), buffer.address, Registration::data_direct};
}

GpuRegion by_dma_buf(const VerbsDevice& device, const DmaBuf& buffer, const Caller& caller) {
    auto* region = create(caller, "ibv_reg_dmabuf_mr", [&] {
        return ibv_reg_dmabuf_mr(device.domain(), buffer.offset, Gpu::buffer_bytes, buffer.address, buffer.file.get(),
                                 static_cast<int>(device.access()));
    });
    return {MemoryRegion(region, {caller}), buffer.address, Registration::dma_buf};
}

GpuRegion by_peer_memory(const VerbsDevice& device, GpuAddress address, const Caller& caller) {
    return {device.register_memory(address, Gpu::buffer_bytes, caller), address, Registration::peer_memory};
}

}  // namespace

std::optional<PciAddress> find_data_direct(const VerbsDevice& device, const Caller& caller) {
    const auto& api = mlx5();
    if (api.data_direct_path.function == nullptr || !api.is_supported(device.context()->device)) return std::nullopt;
    std::array<char, 4096> path{};
    if (caller(api.data_direct_path.name,
               [&] { return api.data_direct_path(device.context(), path.data(), path.size() - 1); }) != 0) {
        return std::nullopt;
    }
    return PciAddress::parse(std::filesystem::path(path.data()).filename().string());
}

bool offers_memory_for_rdma(Gpu& gpu) {
    const auto refusal = failure_of([&] { gpu.dma_buf(false); });
    return !refusal || (refusal->obstacle == Obstacle::unsupported && gpu.mapped_buffer());
}

GpuRegion register_gpu(const VerbsDevice& device, Gpu& gpu, RegistrationRoutes routes, const Caller& caller) {
    if (!gpu.has_gpudirect()) throw DriverError(Obstacle::unsupported, "the GPU's model has no GPUDirect RDMA");
    GpuRegion made;
    if (routes.data_direct) {
        // A GPU that reaches its CPU over C2C maps memory for PCIe only when it is told to.
        const auto refusal = failure_of([&] { made = by_data_direct(device, gpu.dma_buf(routes.c2c), caller); });
        routes.data_direct = false;
        if (refusal) made = register_gpu(device, gpu, routes, caller);
        made.data_direct_refusal = refusal;
        return made;
    }

    std::optional<Failure> peer_memory;
    if (routes.peer_memory_first) {
        peer_memory = failure_of([&] { made = by_peer_memory(device, gpu.context_buffer(), caller); });
        if (!peer_memory) return made;
    }
    const auto dma_buf = failure_of([&] { made = by_dma_buf(device, gpu.dma_buf(false), caller); });
    if (!dma_buf) return made;
    // A dma-buf is not charged to the memlock limit. ENOMEM is how the kernel says that the GPU would not map it.
    if (!peer_memory && dma_buf->obstacle != Obstacle::unsupported && !routes.peer_memory_worth_a_context) {
        throw DriverError(dma_buf->obstacle == Obstacle::in_use ? Obstacle::in_use : Obstacle::unsupported,
                          dma_buf->detail);
    }

    // The kernel finds peer memory by the process and the address alone, so it gives this GPU's pages or refuses.
    // Some drivers take only what a context has allocated.
    if (const auto mapped = gpu.mapped_buffer();
        mapped && !failure_of([&] { made = by_peer_memory(device, *mapped, caller); }))
        return made;

    const auto address = gpu.context_buffer();
    if (!peer_memory) peer_memory = failure_of([&] { made = by_peer_memory(device, address, caller); });
    if (!peer_memory) return made;
    throw DriverError(peer_memory->obstacle == Obstacle::no_memory ? Obstacle::no_memory : Obstacle::unsupported,
                      fmt::format("dma-buf: {}; peer memory: {}", dma_buf->detail, peer_memory->detail));
}

}  // namespace hostprobe
