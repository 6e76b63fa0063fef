// A fixed-size, cache-line-aligned array that starts uninitialised, so that the thread that fills
// a part is the one that pays for its pages.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <span>
#include <type_traits>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace pyboost {

template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;

  explicit Buffer(size_t size) : size_(size) {
    const size_t bytes = size * sizeof(T);
    const bool huge = bytes >= kHugePage;
    const std::align_val_t alignment{huge ? kHugePage : 64};
    data_ = {static_cast<T*>(::operator new(bytes, alignment)), Release{alignment}};
#ifdef __linux__
    // Rows are read in scattered order, which overruns the TLB with small pages.
    if (huge) madvise(data_.get(), bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  }

  size_t size() const { return size_; }
  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  T& operator[](size_t i) { return data_.get()[i]; }
  const T& operator[](size_t i) const { return data_.get()[i]; }
  std::span<T> span() { return {data(), size_}; }
  std::span<const T> span() const { return {data(), size_}; }

 private:
  static constexpr size_t kHugePage = size_t{2} << 20;

  struct Release {
    std::align_val_t alignment;
    void operator()(T* data) const { ::operator delete(data, alignment); }
  };

  std::unique_ptr<T, Release> data_;
  size_t size_ = 0;
};

}  // namespace pyboost
