#pragma once

#include "framework/device.h"

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff {

// Returns the device at `place`, which is opened on first use, or null for the CPU. Throws
// `ErrorKind::kUnsupported`, with the reason, if there is no such device.
Device* DeviceAt(const Place& place);

// Registers a test device at its place, for the rest of the process.
void AddDevice(std::unique_ptr<Device> device);

}  // namespace skiff
#pragma GCC visibility pop
