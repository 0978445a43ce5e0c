#pragma once

#include "framework/device.h"

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff {

// Opens it on first use. Null for the CPU. Throws `ErrorKind::kUnsupported`, with the reason, if
// there is no such device.
Device* DeviceAt(const Place& place);

// Makes a stand-in the device at its place, for good.
void AddDevice(std::unique_ptr<Device> device);

}  // namespace skiff
#pragma GCC visibility pop
