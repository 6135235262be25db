// What torch.save writes: a pickle whose tensors name storages that lie beside it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/workload/tensors/pickle.h"
#include "bench/workload/tensors/tensor.h"
#include "bench/workload/tensors/zip_archive.h"

namespace embcache::bench::tensors {

// The fixed list of globals that saved tensors need.
bool is_torch_global(const PickleValue& global);

// These call `take` for each batch. `folder` is the one that holds data.pkl, with its slash.
void read_torch_zip(ZipReader& zip, const std::string& folder, const TakeTensors& take);
void read_legacy_torch(const SharedBytes& file, const TakeTensors& take);

// The data.pkl of a tuple of whole little-endian tensors, whose storages are data/0, data/1 and so
// on. `type` is that of them all.
std::string torch_pickle_for(ElementType type,
                             const std::vector<std::vector<std::int64_t>>& shapes);

}  // namespace embcache::bench::tensors
