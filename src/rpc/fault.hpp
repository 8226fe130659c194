#pragma once

#include <cstdint>
#include <string>

#include "mr/error.hpp"

namespace mr::detail {

// Why a call to a service failed.
enum class Fault : std::uint8_t {
  refused,  // the request was wrong
  absent,
  damaged,
  unreachable,
  full,     // the chunk that is being appended to
  expired,  // the lease that the request names
  failed,
  hung,  // a disk
};

class ServiceError : public Error {
 public:
  ServiceError(Fault fault, const std::string& message)
      : Error(fault == Fault::refused || fault == Fault::absent ? Status::refused : Status::failed,
              message),
        fault_(fault) {}
  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

}  // namespace mr::detail
