#pragma once

#include <ostream>
#include <span>
#include <string>

namespace embcache::bench {

// `embcache doctor`. The words are those after the command.
void run_doctor(std::span<const std::string> words, std::ostream& out, std::ostream& log);

std::string doctor_help();
std::string doctor_overview();

}  // namespace embcache::bench
