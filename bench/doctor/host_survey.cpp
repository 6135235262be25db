#include <cstdlib>

#include "base/file.h"
#include "bench/doctor/survey.h"
#include "bench/measure/host.h"
#include "bench/spec/version.h"
#include "embcache/detail/parallel.h"

namespace embcache::bench::doctor {
namespace {

std::string first_line_of(const std::filesystem::path& file) {
  const std::string text = contents_of(file);
  return text.substr(0, text.find('\n'));
}

// The kernel lists every mode, with the chosen one in brackets.
std::string huge_page_mode(const std::filesystem::path& root) {
  const std::string modes = first_line_of(root / "sys/kernel/mm/transparent_hugepage/enabled");
  const std::size_t open = modes.find('[');
  return open == std::string::npos ? "" : modes.substr(open + 1, modes.find(']') - open - 1);
}

int count_gpus_on_bus(const std::filesystem::path& root) {
  constexpr std::string_view kNvidia = "0x10de";
  constexpr std::string_view kDisplayClass = "0x03";
  int count = 0;
  std::error_code no_bus;
  for (const auto& device :
       std::filesystem::directory_iterator(root / "sys/bus/pci/devices", no_bus)) {
    if (first_line_of(device.path() / "vendor") == kNvidia &&
        first_line_of(device.path() / "class").starts_with(kDisplayClass)) {
      ++count;
    }
  }
  return count;
}

}  // namespace

HostSurvey survey_host(const std::filesystem::path& root) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return {
      .build_type = build_type(),
      .cpu = cpu_name(),
      .vectors = vector_target(),
      .threads = detail::cpu::thread_count({}),
      .available_bytes = available_host_bytes(root),
      .huge_pages = huge_page_mode(root),
      .gpus_on_bus = count_gpus_on_bus(root),
      .has_driver_module = !first_line_of(root / "proc/driver/nvidia/version").empty(),
      .visible_devices = visible != nullptr ? std::optional<std::string>(visible) : std::nullopt};
}

}  // namespace embcache::bench::doctor
