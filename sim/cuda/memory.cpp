// CUDA: device memory, the virtual memory calls, dma-buf export and pinned host memory.
#include <unistd.h>

#include "cuda/cuda.hpp"
#include "runtime/driver.hpp"
#include "world/identity.hpp"

using namespace sim;
using namespace sim::cuda;

namespace {

constexpr int kOnDevice = 1;

struct Location {
    int type;
    int id;
};

struct AllocationProperties {
    int type;
    int handle_types;
    Location location;
    void* win32_metadata;
    unsigned char compression;
    unsigned char rdma_capable;
};

struct AccessDescription {
    Location location;
    int flags;
};

std::mutex handles_mutex;
auto& handles = *new std::map<uint64_t, std::shared_ptr<GpuAllocation>>;

std::shared_ptr<GpuAllocation> find_allocation(uint64_t handle) {
    const std::lock_guard lock(handles_mutex);
    return handles.contains(handle) ? handles[handle] : nullptr;
}

/// The one rule on contexts for the virtual memory calls: only the export needs one, as on a real H100.
bool lacks_context_for_export(End gpu) {
    return server().devices[gpu].gpu.own_context ? current_gpu() != gpu : current_gpu() == kNoEnd;
}

template <typename Action>
Status with_properties(const AllocationProperties* properties, Action action) {
    constexpr int kPinned = 1;
    if (!properties || properties->type != kPinned || properties->location.type != kOnDevice)
        return Status::InvalidValue;
    return with_device(properties->location.id, action);
}

}  // namespace

extern "C" {

Status cuMemAlloc_v2(DevicePointer* address, size_t size) {
    return in_context([&](End gpu) { return driver().allocate(gpu, size, address, "cuMemAlloc"); });
}
/// perftest does not start without this entry point.
Status cuMemAllocManaged() { return Status::NotSupported; }
Status cuMemFree_v2(DevicePointer address) {
    return when_initialized([&] { return driver().free(address, "cuMemFree"); });
}
Status cuMemGetInfo_v2(size_t* available, size_t* total) {
    return in_context([&](End) { return answer(available, kGpuBytes), answer(total, kGpuBytes); });
}
Status cuPointerSetAttribute(const void* value, int attribute, DevicePointer address) {
    constexpr int kSynchronizeMemoryOperations = 6;
    return valid_if(value && attribute == kSynchronizeMemoryOperations && find_gpu_range(address, 1));
}

Status cuMemHostRegister_v2(void* memory, size_t size, unsigned) {
    return in_context([&](End gpu) { return slow_call("cuMemHostRegister", gpu), driver().pin(memory, size); });
}
Status cuMemHostUnregister(void* memory) {
    return in_context([&](End gpu) { return release_call("cuMemHostUnregister", gpu), driver().unpin(memory); });
}
Status cuMemHostAlloc(void** memory, size_t size, unsigned) {
    return in_context(
        [&](End gpu) { return slow_call("cuMemHostAlloc", gpu), driver().allocate_pinned(memory, size); });
}
Status cuMemAllocHost_v2(void** memory, size_t size) { return cuMemHostAlloc(memory, size, 0); }
Status cuMemFreeHost(void* memory) {
    return when_initialized([&] { return driver().free_pinned(memory); });
}

Status cuMemGetAllocationGranularity(size_t* granularity, const AllocationProperties* properties, int) {
    return with_properties(properties, [&](End) { return answer(granularity, kGpuPageBytes); });
}

Status cuMemCreate(uint64_t* handle, size_t size, const AllocationProperties* properties, uint64_t flags) {
    return with_properties(properties, [&](End gpu) {
        if (!handle || size == 0 || size % kGpuPageBytes != 0 || flags != 0) return Status::InvalidValue;
        slow_call("cuMemCreate", gpu);
        if (properties->rdma_capable && !server().devices[gpu].gpu.gpudirect_model) return Status::InvalidValue;
        if (server().devices[gpu].gpu.mig) return Status::NotSupported;
        if (const int error = server().devices[gpu].gpu.driver_error) return static_cast<Status>(error);
        const bool pinnable = properties->rdma_capable && !server().devices[gpu].gpu.own_context;
        const auto allocation = GpuAllocation::create(gpu, size, pinnable);
        if (!allocation) return Status::OutOfMemory;
        const std::lock_guard lock(handles_mutex);
        handles[*handle = reinterpret_cast<uint64_t>(allocation.get())] = allocation;
        return Status::Success;
    });
}

Status cuMemRelease(uint64_t handle) {
    const auto allocation = find_allocation(handle);
    if (!allocation) return Status::InvalidValue;
    release_call("cuMemRelease", allocation->gpu);
    const std::lock_guard lock(handles_mutex);
    return valid_if(handles.erase(handle));
}

Status cuMemAddressReserve(DevicePointer* address, size_t size, size_t alignment, DevicePointer, uint64_t flags) {
    return when_initialized([&] {
        if (!address || size == 0 || size % kGpuPageBytes != 0 || (alignment & (alignment - 1)) || flags != 0) {
            return Status::InvalidValue;
        }
        *address = reserve_gpu_addresses(size, alignment);
        return *address ? Status::Success : Status::OutOfMemory;
    });
}
Status cuMemAddressFree(DevicePointer address, size_t size) { return valid_if(free_gpu_addresses(address, size)); }

Status cuMemMap(DevicePointer address, size_t size, size_t offset, uint64_t handle, uint64_t flags) {
    const auto allocation = find_allocation(handle);
    return valid_if(allocation && offset == 0 && flags == 0 && (address | size) % kGpuPageBytes == 0 &&
                    map_gpu_memory(address, size, allocation));
}
Status cuMemUnmap(DevicePointer address, size_t size) { return valid_if(unmap_gpu_memory(address, size)); }

Status cuMemSetAccess(DevicePointer address, size_t size, const AccessDescription* access, size_t count) {
    if (!access || count == 0 || access->location.type != kOnDevice) return Status::InvalidValue;
    return with_device(access->location.id,
                       [&](End) { return valid_if(set_gpu_access(address, size, access->flags)); });
}

Status cuMemGetHandleForAddressRange(int* fd, DevicePointer address, size_t size, int type, uint64_t flags) {
    constexpr int kDmaBuf = 1;
    constexpr uint64_t kMapOverPcie = 1;
    return when_initialized([&] {
        const auto range = find_gpu_range(address, size);
        if (!fd || !range || size == 0 || type != kDmaBuf || flags > kMapOverPcie || (address | size) % getpagesize()) {
            return Status::InvalidValue;
        }
        const End gpu = range->allocation->gpu;
        slow_call("cuMemGetHandleForAddressRange", gpu);
        if (lacks_context_for_export(gpu)) return Status::InvalidContext;
        if (!server().devices[gpu].dmabuf) return Status::NotSupported;
        *fd = export_dmabuf(*range);
        return *fd >= 0 ? Status::Success : Status::OutOfMemory;
    });
}

}  // extern "C"
