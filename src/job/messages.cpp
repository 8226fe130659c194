#include "job/messages.hpp"

namespace mr::detail {

Link::Bytes pack(const ToMaster& message) {
  return std::make_shared<const std::string>(to_bytes(message));
}

Link::Bytes pack(const ToWorker& message) {
  return std::make_shared<const std::string>(to_bytes(message));
}

}  // namespace mr::detail
