// The parameters that several suites have.
#pragma once

#include <embcache/types.h>

#include <initializer_list>
#include <string_view>

#include "bench/sweep/parameter.h"

namespace embcache::bench {

inline constexpr Names<DType, 3> kDTypes = {
    {{{"fp32", DType::kFp32}, {"fp16", DType::kFp16}, {"bf16", DType::kBf16}}}};

inline constexpr Names<DType, 7> kRowTypes = {{{{"fp32", DType::kFp32},
                                                {"fp16", DType::kFp16},
                                                {"bf16", DType::kBf16},
                                                {"fp8", DType::kFp8},
                                                {"int8", DType::kInt8},
                                                {"int4", DType::kInt4},
                                                {"int2", DType::kInt2}}}};

inline constexpr double kMaxBatches = 1e7;

Parameter seed_parameter();
Parameter threads_parameter();
Parameter repetitions_parameter();
Parameter launch_gaps_parameter();
Parameter flush_parameter();
Parameter index_type_parameter(const char* fallback);

inline bool is_int64(const Config& config) { return config.text("index_type") == "int64"; }
inline int threads_of(const Config& config) { return static_cast<int>(config.integer("threads")); }

Parameters concatenated(std::initializer_list<Parameters> lists);

// Throws UsageError, as "<flag> <why>", if the user gave any of these.
void refuse_any(const Arguments& arguments, std::initializer_list<std::string_view> names,
                std::string_view why);

}  // namespace embcache::bench
