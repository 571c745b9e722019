// The CUDA runtime: one process with several cards.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "tests/virtual_gpu/runtime_call.hpp"

using namespace gpubench::virtual_gpu;

namespace {

constexpr double kLaneBytesPerSecond = 0.8e9;

// Null if there is none.
Device* device_numbered(int ordinal) {
  const std::vector<Device*>& devices = machine().visible();
  return ordinal >= 0 && ordinal < std::ssize(devices) ? devices[ordinal] : nullptr;
}

bool can_reach(const Device& from, const Device& to) {
  return &from != &to && !from.card.has(Fault::no_peer_access) && !to.card.has(Fault::no_peer_access);
}

// Without peer access a copy goes through the host: at half the speed, and past the faults of the link.
Work peer_copy(Device& receiver, void* to, Device& sender, const void* from, std::size_t bytes) {
  const bool direct = sender.reaches.contains(&receiver) || receiver.reaches.contains(&sender);
  const double rate = kLaneBytesPerSecond * std::min(sender.card.link_width(), receiver.card.link_width());
  const auto copy = [=, &sender, &receiver] {
    const std::int64_t earlier = direct ? sender.copies_sent[&receiver]++ : 0;
    while (direct && sender.card.link_has(Fault::hung_link, receiver.card, earlier)) pause();
    sender.memory.open(from, bytes);
    receiver.memory.open(to, bytes);
    std::memcpy(to, from, bytes);
    if (direct && sender.card.link_has(Fault::corrupt_link, receiver.card, earlier))
      static_cast<std::byte*>(to)[bytes / 3] ^= std::byte{1};
  };
  return {copy, (kLaunchSeconds + bytes / rate) * (direct ? 1 : 2)};
}

}  // namespace

cudaError_t cudaGetDevice(int* ordinal) {
  return driver_call([&] {
    const std::vector<Device*>& devices = machine().visible();
    *ordinal = static_cast<int>(std::ranges::find(devices, &machine().current()) - devices.begin());
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int ordinal, int peer) {
  return driver_call([&] {
    if (device_numbered(ordinal) == nullptr || device_numbered(peer) == nullptr) return cudaErrorInvalidDevice;
    *can = can_reach(*device_numbered(ordinal), *device_numbered(peer)) ? 1 : 0;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int ordinal, unsigned flags) {
  return uncapturable_call([&](Device& device) {
    Device* peer = device_numbered(ordinal);
    if (flags != 0) return refuse(cudaErrorInvalidValue, "the flags of cudaDeviceEnablePeerAccess are reserved");
    if (peer == nullptr || peer == &device) return refuse(cudaErrorInvalidDevice, "that device is no peer");
    if (!can_reach(device, *peer)) return cudaErrorPeerAccessUnsupported;
    peer->has_context = true;
    return device.reaches.insert(peer).second ? cudaSuccess : cudaErrorPeerAccessAlreadyEnabled;
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int ordinal) {
  return uncapturable_call([&](Device& device) {
    const Device* peer = device_numbered(ordinal);
    if (peer == nullptr || peer == &device) return refuse(cudaErrorInvalidDevice, "that device is no peer");
    return device.reaches.erase(peer) > 0 ? cudaSuccess : cudaErrorPeerAccessNotEnabled;
  });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_ordinal, const void* from, int from_ordinal, size_t bytes,
                                cudaStream_t handle) {
  return stream_call(handle, [&](Stream& stream) {
    Device* receiver = device_numbered(to_ordinal);
    Device* sender = device_numbered(from_ordinal);
    if (receiver == nullptr || sender == nullptr) return cudaErrorInvalidDevice;
    if (bytes == 0) return cudaSuccess;
    if (!receiver->memory.holds(to, bytes) || !sender->memory.holds(from, bytes)) {
      return refuse(cudaErrorInvalidValue, "a peer copy leaves its allocation, or names the wrong device");
    }
    if (stream.capture) {
      stream.capture->invalid = true;
      return refuse(cudaErrorStreamCaptureUnsupported, "a graph cannot hold cudaMemcpyPeerAsync");
    }
    stream.enqueue(peer_copy(*receiver, to, *sender, from, bytes));
    return cudaSuccess;
  });
}

// A card would destroy what is left, and its owners would then free it a second time.
cudaError_t cudaDeviceReset() {
  return driver_call([] {
    Device& device = machine().current();
    if (device.memory.used_bytes() > 0 || device.streams.size() > 1) {
      return refuse(cudaErrorIllegalState, "cudaDeviceReset: memory or a stream still has an owner");
    }
    device.reaches.clear();
    for (Device& other : machine().devices) other.reaches.erase(&device);
    device.sticky_error = cudaSuccess;
    device.has_context = false;
    return cudaSuccess;
  });
}
