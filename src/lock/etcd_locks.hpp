// The lock service on an etcd cluster, through its JSON gateway.
#pragma once

#include <memory>

#include "lock/lock_service.hpp"

namespace mr::detail::locks {

struct EtcdOptions {
  std::string urls;  // separated by commas
  std::string authority;
  std::string certificate;
  std::string key;
  std::string prefix;   // of all names
  double seconds = 30;  // after which a call fails
};

// Refuses if this build lacks it, or a URL is wrong.
std::unique_ptr<LockService> connect_to_etcd(const EtcdOptions& options);

}  // namespace mr::detail::locks
