#include "bench/workload/tensors/zip_archive.h"

#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <exception>
#include <new>
#include <stdexcept>
#include <tuple>

#include "base/error.h"
#include "base/text.h"

namespace embcache::bench::tensors {
namespace {

constexpr std::int64_t kMaxZipDirectoryBytes = 32 << 20;

// What libzip reads from or writes to. libzip owns it, and it outlives no archive.
class ZipSource {
 public:
  static zip_source_t* reading(SharedBytes bytes) { return adopt({std::move(bytes), nullptr}); }
  static zip_source_t* writing(std::ostream& out) { return adopt({nullptr, &out}); }

 private:
  ZipSource(SharedBytes bytes, std::ostream* out) : bytes_(std::move(bytes)), out_(out) {}

  static zip_source_t* adopt(ZipSource state) {
    auto* owned = new ZipSource(std::move(state));
    if (zip_source_t* source = zip_source_function_create(call, owned, nullptr)) return source;
    delete owned;
    throw std::bad_alloc();
  }

  // An exception must not pass through C.
  static zip_int64_t call(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto* source = static_cast<ZipSource*>(state);
    if (command == ZIP_SOURCE_FREE) {
      delete source;
      return 0;
    }
    try {
      return source->answer(data, length, command);
    } catch (const std::exception&) {
      return source->fail(ZIP_ER_READ);
    }
  }

  zip_int64_t answer(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    const std::int64_t size = bytes_ ? bytes_->size() : 0;
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return out_ != nullptr ? ZIP_SOURCE_SUPPORTS_WRITABLE : ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error_, data, length);
      case ZIP_SOURCE_STAT: {
        auto* status = static_cast<zip_stat_t*>(data);
        zip_stat_init(status);
        status->size = size;
        status->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      }
      case ZIP_SOURCE_OPEN:
        return position_ = 0;
      case ZIP_SOURCE_TELL:
        return position_;
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t to =
            zip_source_seek_compute_offset(position_, size, data, length, &error_);
        if (to >= 0) position_ = to;
        return to >= 0 ? 0 : -1;
      }
      case ZIP_SOURCE_READ: {
        const auto count = std::min<zip_uint64_t>(length, size - position_);
        if (count > 0) bytes_->read(position_, {static_cast<std::byte*>(data), count});
        position_ += count;
        return count;
      }
      case ZIP_SOURCE_WRITE:
        return out_->write(static_cast<const char*>(data), length) ? length : fail(ZIP_ER_WRITE);
      case ZIP_SOURCE_TELL_WRITE:
        return out_->tellp() >= 0 ? static_cast<zip_int64_t>(out_->tellp()) : fail(ZIP_ER_TELL);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto& to = *static_cast<const zip_source_args_seek_t*>(data);
        const auto from = to.whence == SEEK_SET   ? std::ios::beg
                          : to.whence == SEEK_CUR ? std::ios::cur
                                                  : std::ios::end;
        return out_->seekp(to.offset, from) ? 0 : fail(ZIP_ER_SEEK);
      }
      default:  // To close, begin, commit or roll back is the business of the stream's owner.
        return 0;
    }
  }

  zip_int64_t fail(int error) {
    zip_error_set(&error_, error, errno);
    return -1;
  }

  SharedBytes bytes_;
  std::ostream* out_;
  std::int64_t position_ = 0;
  zip_error_t error_ = {};
};

using ZipArchive = std::unique_ptr<zip_t, void (*)(zip_t*)>;
using ZipFile = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

ZipArchive open_zip(zip_source_t* source, int flags) {
  zip_error_t error = {};
  if (zip_t* archive = zip_open_from_source(source, flags, &error)) return {archive, zip_discard};
  zip_source_free(source);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  refuse("the zip archive is cut short or damaged ({})", cause);
}

// libzip keeps all of an archive's directory in memory, so what it reads to open one is capped.
ZipArchive open_zip_to_read(const SharedBytes& file) {
  struct Metered final : Bytes {
    std::int64_t size() const override { return file->size(); }
    void fetch(std::int64_t position, std::span<std::byte> bytes) const override {
      if ((left -= std::ssize(bytes)) < 0) throw std::length_error("past the cap");
      file->read(position, bytes);
    }
    SharedBytes file;
    mutable std::int64_t left = kMaxZipDirectoryBytes;
  };
  const auto metered = std::make_shared<Metered>();
  metered->file = file;
  try {
    ZipArchive archive = open_zip(ZipSource::reading(metered), ZIP_RDONLY);
    metered->left = INT64_MAX;
    return archive;
  } catch (const UsageError&) {
    if (metered->left >= 0) throw;
    refuse("the zip archive's directory is larger than {}", byte_size(kMaxZipDirectoryBytes));
  }
}

[[noreturn]] void refuse_member(const std::string& name, const char* cause) {
  refuse("cannot read {} in the zip archive ({})", in_quotes(name), cause);
}

class StoredMember final : public Bytes {
 public:
  StoredMember(std::shared_ptr<zip_t> archive, ZipFile file, std::string name, std::int64_t size)
      : archive_(std::move(archive)), file_(std::move(file)), name_(std::move(name)), size_(size) {}

  std::int64_t size() const override { return size_; }

 private:
  void fetch(std::int64_t position, std::span<std::byte> bytes) const override {
    if (zip_fseek(file_.get(), position, SEEK_SET) != 0 ||
        zip_fread(file_.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) {
      refuse_member(name_, zip_file_strerror(file_.get()));
    }
  }

  std::shared_ptr<zip_t> archive_;
  ZipFile file_;
  std::string name_;
  std::int64_t size_;
};

}  // namespace

ZipReader::ZipReader(const SharedBytes& file, std::int64_t packed_bytes, const TensorLimits& limits)
    : archive_(open_zip_to_read(file)), packed_bytes_(packed_bytes), limits_(limits) {}

std::vector<std::string_view> ZipReader::names() const {
  std::vector<std::string_view> names;
  for (std::int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    if (const char* name = zip_get_name(archive_.get(), i, 0)) names.emplace_back(name);
  }
  return names;
}

std::optional<Region> ZipReader::find(const std::string& name) {
  if (const auto known = found_.find(name); known != found_.end()) return known->second;
  const zip_int64_t index = zip_name_locate(archive_.get(), name.c_str(), 0);
  if (index < 0) return std::nullopt;
  return found_[name] = unpack(index, name);
}

Region ZipReader::unpack(std::uint64_t index, const std::string& name) {
  zip_stat_t status;
  ZipFile file(zip_fopen_index(archive_.get(), index, 0), zip_fclose);
  if (!file || zip_stat_index(archive_.get(), index, 0, &status) != 0) {
    refuse_member(name, zip_strerror(archive_.get()));
  }
  limits_.check(packed_bytes_, status.size);  // Alone first, so that the sum cannot overflow.
  limits_.check(packed_bytes_, unpacked_bytes_ += status.size);
  const auto size = static_cast<std::int64_t>(status.size);
  const bool is_stored = status.comp_method == ZIP_CM_STORE;
  // libzip 1.7 crashes on a seek in a member that takes up no bytes.
  if (is_stored && status.comp_size != status.size) {
    refuse_member(name, "it is not of the size that the archive states");
  }
  if (!is_stored && !inflated_) inflated_ = std::make_shared<ScratchBytes>();

  // PyTorch can be told to leave checksums at 0. libzip compares them when a read meets the end.
  if (!is_stored || status.crc != 0) {
    std::vector<std::byte> buffer(std::min(size + 1, kCopyBytes));
    std::int64_t total = 0;
    while (const zip_int64_t count = zip_fread(file.get(), buffer.data(), buffer.size())) {
      if (count < 0) refuse_member(name, zip_file_strerror(file.get()));
      if ((total += count) > size) break;
      if (!is_stored) inflated_->append(std::span(buffer).first(count));
    }
    if (total != size) refuse_member(name, "it is not of the size that the archive states");
  }
  if (!is_stored) return {inflated_, inflated_->size() - size, size};
  return Region::whole(std::make_shared<StoredMember>(archive_, std::move(file), name, size));
}

void write_zip(const std::vector<ZipMember>& members, std::ostream& out) {
  constexpr zip_uint16_t kFirstOf1980 = 1 << 5 | 1;  // The same requests give the same file.
  ZipArchive archive = open_zip(ZipSource::writing(out), ZIP_CREATE | ZIP_TRUNCATE);
  const auto check = [&](bool has_succeeded) {
    if (!has_succeeded) throw std::runtime_error(zip_strerror(archive.get()));
  };
  for (const ZipMember& member : members) {
    zip_source_t* source = ZipSource::reading(member.bytes);
    const zip_int64_t index = zip_file_add(archive.get(), member.name.c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0 &&
          zip_file_set_dostime(archive.get(), index, 0, kFirstOf1980, 0) == 0);
  }
  if (zip_close(archive.get()) == 0) {
    std::ignore = archive.release();  // Closing freed it.
  } else {
    check(!out);
  }
}

}  // namespace embcache::bench::tensors
