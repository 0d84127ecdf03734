#pragma once

#include "drivers/gpu/gpu.hpp"
#include "drivers/verbs/verbs.hpp"

namespace hostprobe {

struct GpuRegion {
    MemoryRegion region;
    GpuAddress address = 0;
    Registration route = Registration::dma_buf;
    std::optional<Failure> data_direct_refusal;
};

struct RegistrationRoutes {
    bool data_direct = false;
    bool c2c = false;
    bool peer_memory_worth_a_context = true;  // even where the RNIC and the GPU both know dma-buf
    bool peer_memory_first = false;           // where a dma-buf may be moved to host memory
};

// The second PCI function through which a Data Direct NIC reaches GPUs, if the RNIC is one.
std::optional<PciAddress> find_data_direct(const VerbsDevice& device, const Caller& caller);

// Exports the GPU's dma-buf or, where its driver has none, maps a buffer for peer memory. Says whether that worked.
bool offers_memory_for_rdma(Gpu& gpu);

// Tries Data Direct, then dma-buf, then peer memory. When all refuse, throws DriverError with each one's reason.
GpuRegion register_gpu(const VerbsDevice& device, Gpu& gpu, RegistrationRoutes routes, const Caller& caller);

}  // namespace hostprobe
