#pragma once

#include "base/process_wide.hpp"
#include "rpc/fork_proxy.hpp"
#include "store/client/client.hpp"
#include "table/client/client.hpp"

namespace mr::detail {

// Lets a forked child use the store and the database, if they are up. Make it before the fork.
class ChildServices {
 public:
  ChildServices() {
    if (store_ || database_) proxy_.emplace(store_ ? store_->channel() : database_->channel());
  }

  void use_in_child() const {
    if (!proxy_) return;
    const auto channel = proxy_->channel_for_child();
    if (store_)
      mount_store(std::make_shared<chunks::Client>(channel, store_->layout(), store_->rank()));
    if (database_)
      ProcessWide<tables::Client>::set(
          std::make_shared<tables::Client>(channel, database_->options()));
  }

 private:
  const std::shared_ptr<chunks::Client> store_ = chunks::mounted_client();
  const std::shared_ptr<tables::Client> database_ = ProcessWide<tables::Client>::get();
  std::optional<ForkProxy> proxy_;
};

}  // namespace mr::detail
