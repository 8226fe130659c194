#include "lock/etcd_locks.hpp"

#include "base/errors.hpp"

#if MR_ETCD

#include <curl/curl.h>
#include <fmt/format.h>

#include <cmath>
#include <mutex>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "base/base64.hpp"
#include "base/clock.hpp"
#include "base/text.hpp"
#include "rpc/fault.hpp"

namespace mr::detail::locks {
namespace {

using nlohmann::json;

// One connection, which is kept open from one request to the next.
class HttpConnection {
 public:
  struct Response {
    std::string body;
    std::string problem;  // if none came
  };
  using Enough = std::function<bool(const std::string& body)>;

  explicit HttpConnection(const EtcdOptions& options) {
    curl_easy_setopt(easy_.get(), CURLOPT_NOSIGNAL, 1L);
    // A site's proxy is for the world outside, and must not see the cluster's locks.
    curl_easy_setopt(easy_.get(), CURLOPT_PROXY, "");
    // On a TLS port, etcd takes HTTP/2 for gRPC.
    curl_easy_setopt(easy_.get(), CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    curl_easy_setopt(easy_.get(), CURLOPT_ERRORBUFFER, error_.data());
    curl_easy_setopt(easy_.get(), CURLOPT_WRITEFUNCTION, &append);
    for (const auto& [option, path] : {std::pair(CURLOPT_CAINFO, &options.authority),
                                       {CURLOPT_SSLCERT, &options.certificate},
                                       {CURLOPT_SSLKEY, &options.key}}) {
      if (!path->empty()) curl_easy_setopt(easy_.get(), option, path->c_str());
    }
  }

  // It stops early once `enough` says so.
  Response post(const std::string& url, const std::string& request, double seconds,
                const Enough& enough) {
    Response response;
    curl_easy_setopt(easy_.get(), CURLOPT_URL, url.c_str());
    curl_easy_setopt(easy_.get(), CURLOPT_POSTFIELDS, request.c_str());
    curl_easy_setopt(easy_.get(), CURLOPT_WRITEDATA, &response.body);
    curl_easy_setopt(easy_.get(), CURLOPT_TIMEOUT_MS, std::lround(seconds * 1000));
    curl_multi_add_handle(multi_.get(), easy_.get());
    for (int running = 0; curl_multi_perform(multi_.get(), &running) == CURLM_OK && running > 0 &&
                          !(enough && enough(response.body));) {
      curl_multi_poll(multi_.get(), nullptr, 0, static_cast<int>(stop_noticed_within * 1000),
                      nullptr);
    }
    int left = 0;
    const CURLMsg* const done = curl_multi_info_read(multi_.get(), &left);
    if (done != nullptr && done->data.result != CURLE_OK)
      response.problem = error_[0] != '\0' ? error_.data() : curl_easy_strerror(done->data.result);
    curl_multi_remove_handle(multi_.get(), easy_.get());
    return response;
  }

 private:
  static std::size_t append(char* bytes, std::size_t /*one*/, std::size_t size, void* body) {
    static_cast<std::string*>(body)->append(bytes, size);
    return size;
  }

  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(),
                                                               curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
};

// The gateway writes numbers of 64 bits as strings, and leaves out those that are 0.
std::int64_t number_in(const json& object, const char* name) {
  return std::stoll(object.value(name, "0"));
}

class EtcdLocks final : public LockService {
 public:
  explicit EtcdLocks(EtcdOptions options) : options_(std::move(options)) {
    [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
    std::istringstream urls(options_.urls);
    for (std::string url; std::getline(urls, url, ',');) {
      if ((!url.starts_with("http://") && !url.starts_with("https://")) ||
          url.find('@') != std::string::npos) {
        refuse("--locks takes the URLs of etcd's members, such as https://a:2379,https://b:2379");
      }
      if (url.starts_with("http://") && !(options_.certificate + options_.authority).empty())
        refuse("certificates are for an etcd whose URLs start with https://");
      urls_.push_back(url.substr(0, url.find_last_not_of('/') + 1));
    }
  }

  SessionId open_session(double seconds) override {
    return number_in(call("lease/grant", {{"TTL", std::lround(std::ceil(seconds))}}), "ID");
  }
  // A leader that is cut off still renews leases for a moment, but it answers no read.
  bool keep_alive(SessionId session) override {
    const json answer = call("lease/keepalive", {{"ID", std::to_string(session)}});
    call("kv/range", {{"key", key_of("")}});
    return number_in(answer.at("result"), "TTL") > 0;
  }
  void close_session(SessionId session) override {
    call("lease/revoke", {{"ID", std::to_string(session)}});
  }

  bool write(const Guard& guard, const std::string& name, const std::string& contents,
             SessionId session) override {
    return transact(guard, "request_put",
                    {{"key", key_of(name)},
                     {"value", to_base64(contents)},
                     {"lease", std::to_string(session)}});
  }
  bool remove(const Guard& guard, const std::string& name) override {
    return transact(guard, "request_delete_range", {{"key", key_of(name)}});
  }

  Listing list(const std::string& prefix) override {
    const json answer = call("kv/range", range_of(prefix));
    Listing listing{number_in(answer.at("header"), "revision")};
    for (const json& file : answer.value("kvs", json::array())) {
      const auto text = [&](const char* name) {
        return from_base64(file.value(name, "")).value_or("");
      };
      listing.files[text("key").substr(options_.prefix.size())] = {
          text("value"), number_in(file, "create_revision"), number_in(file, "lease")};
    }
    return listing;
  }

  // The first line that comes says only that the watch has begun.
  void watch(const std::string& prefix, Revision after, const std::atomic<bool>& stop) override {
    json request = range_of(prefix);
    request["start_revision"] = std::to_string(after + 1);
    post(current_, "watch", {{"create_request", request}},
         std::min(longest_watch_seconds, options_.seconds),
         [&](const std::string& body) { return stop || std::ranges::count(body, '\n') > 1; });
  }

 private:
  std::string key_of(const std::string& name) const { return to_base64(options_.prefix + name); }
  json range_of(const std::string& prefix) const {
    std::string end = options_.prefix + prefix;
    ++end.back();
    return {{"key", key_of(prefix)}, {"range_end", to_base64(end)}};
  }

  bool transact(const Guard& guard, const char* kind, const json& request) {
    const json holds{{"key", key_of(guard.name)},
                     {"target", "CREATE"},
                     {"create_revision", std::to_string(guard.created)}};
    return call("kv/txn", {{"compare", json::array({holds})},
                           {"success", json::array({json{{kind, request}}})}})
        .value("succeeded", false);
  }

  HttpConnection::Response post(std::size_t member, const char* method, const json& request,
                                double seconds, const HttpConnection::Enough& enough = {}) {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(std::make_unique<HttpConnection>(options_));
    auto connection = std::move(idle_.back());
    idle_.pop_back();
    lock.unlock();
    auto response =
        connection->post(urls_[member] + "/v3/" + method, request.dump(), seconds, enough);
    lock.lock();
    idle_.push_back(std::move(connection));
    return response;
  }

  // Tries the members in turn, from the one that last answered.
  json call(const char* method, const json& request) {
    constexpr int not_found = 5;  // gRPC's code, which etcd gives for a lease that has ended
    const double end = steady_seconds() + options_.seconds;
    for (std::size_t member = current_, tries = 1;; member = (member + 1) % urls_.size(), ++tries) {
      auto [body, problem] =
          post(member, method, request, std::clamp(options_.seconds / 5, 0.5, 5.0));
      json answer = json::parse(body, nullptr, false);
      if (problem.empty() && answer.is_object() &&
          (answer.contains("header") || answer.contains("result") ||
           answer.value("code", 0) == not_found)) {
        current_ = member;
        return answer;
      }
      if (tries >= urls_.size() && steady_seconds() > end) {
        throw ServiceError(Fault::unreachable,
                           fmt::format("the lock service at {} does not answer: {}",
                                       quote(urls_[member]), (problem + body).substr(0, 300)));
      }
      if (tries % urls_.size() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }

  const EtcdOptions options_;
  std::vector<std::string> urls_;
  std::atomic<std::size_t> current_{0};
  std::mutex mutex_;
  std::vector<std::unique_ptr<HttpConnection>> idle_;
};

}  // namespace

std::unique_ptr<LockService> connect_to_etcd(const EtcdOptions& options) {
  return std::make_unique<EtcdLocks>(options);
}

}  // namespace mr::detail::locks

#else

namespace mr::detail::locks {

std::unique_ptr<LockService> connect_to_etcd(const EtcdOptions& /*options*/) {
  refuse(
      "this build has no --locks, which needs libcurl; leave it out, or build with -DMR_ETCD=ON");
}

}  // namespace mr::detail::locks

#endif
