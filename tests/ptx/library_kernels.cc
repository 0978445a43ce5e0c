#include "tests/ptx/library_kernels.h"

#include <cxxabi.h>

#include <cstdlib>
#include <fstream>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <sstream>

#include "tests/op_test/test_device.h"
#include "tests/ptx/module.h"

namespace skiff::ptx {
namespace {

// The template arguments in a mangled name, which a kernel and its `BodySignature` have in common.
std::string TemplateArguments(const char* mangled) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), &std::free);
  std::string name = demangled != nullptr ? demangled.get() : mangled;
  name = name.substr(0, name.find('('));
  std::erase(name, ' ');
  return name.substr(name.find('<') + 1, name.rfind('>') - name.find('<') - 1);
}

class Library {
 public:
  Library() {
    std::ifstream list(SKIFF_PTX_LIST);
    for (std::string path; std::getline(list, path);) {
      std::ostringstream text;
      text << std::ifstream(path).rdbuf();
      const Module& module = modules_.emplace_back(texts_.emplace_back(text.str()));
      for (const std::string& name : module.kernels())
        entries_.try_emplace(TemplateArguments(name.c_str()), Entry{&module, name});
    }
  }

  std::set<std::string> Names() const {
    std::set<std::string> names;
    for (const auto& [name, entry] : entries_) names.insert(name);
    return names;
  }

  const Kernel& Get(const std::string& name) {
    const auto found = entries_.find(name);
    if (found == entries_.end()) throw Fault("the PTX has no kernel for " + name);
    Entry& entry = found->second;
    if (!entry.kernel) entry.kernel = entry.module->Load(entry.mangled);
    return *entry.kernel;
  }

 private:
  struct Entry {
    const Module* module;
    std::string mangled;
    std::optional<Kernel> kernel{};
  };

  std::list<std::string> texts_;
  std::list<Module> modules_;
  std::map<std::string, Entry> entries_;
};

// With the arguments that `CudaStream::Start` gives. The kernel may touch only the blocks of memory
// that they point into.
Cost Interpret(const Kernel& kernel, op_test::TestDevice& device, const Launch& launch,
               uint64_t* status) {
  const BodyCall& call = *launch.call;
  const cuda::Extent extent{call.count, status, launch.check};
  std::vector<std::span<const std::byte>> arguments = {call.body,
                                                       std::as_bytes(std::span(&extent, 1))};
  std::vector<Region> memory;
  const auto allow = [&](const void* address) {
    if (address == nullptr) return;
    const std::span<std::byte> block = device.BlockOf(address);
    const auto offset = static_cast<std::byte*>(device.Resolve(address)) - block.data();
    memory.push_back({reinterpret_cast<uintptr_t>(address) - static_cast<uint64_t>(offset), block});
  };
  for (void* const& pointer : std::span(launch.pointers, call.operands.size())) {
    arguments.push_back(std::as_bytes(std::span(&pointer, 1)));
    allow(pointer);
  }
  allow(status);
  return Run(kernel, cuda::GridFor(call.count, call.team_size), arguments, memory);
}

}  // namespace

std::set<std::string> LoadAllKernels() {
  Library library;
  for (const std::string& name : library.Names()) library.Get(name);
  return library.Names();
}

void InterpretLaunches(std::function<void(const std::string&, Cost)> report) {
  op_test::TestDevice::launcher() = [report = std::move(report)](op_test::TestDevice& device,
                                                                 const Launch& launch,
                                                                 uint64_t* status) {
    static std::mutex mutex;
    static Library library;
    const std::scoped_lock lock(mutex);
    const std::string name = TemplateArguments(launch.call->signature->name());
    try {
      report(name, Interpret(library.Get(name), device, launch, status));
    } catch (const Fault& fault) {
      throw Fault(name + ": " + fault.what());
    }
  };
}

}  // namespace skiff::ptx
