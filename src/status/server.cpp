#include "status/server.hpp"

#include "base/errors.hpp"

#if MR_SERVE

#include <fmt/format.h>
#include <httplib.h>

#include "base/checksum.hpp"
#include "base/host/machine.hpp"

namespace mr::detail {

void serve_page(int port, const std::function<std::string()>& page) {
  const std::string path = fmt::format("/{:016x}{:016x}", random_number(), random_number());
  httplib::Server server;
  // By default the library lets a second server share the port.
  server.set_socket_options([](socket_t /*socket*/) {});
  server.set_read_timeout(2);
  server.set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
    response.set_header("Cache-Control", "no-store");
    // Checksums first, so that the time taken tells nothing of the token.
    if (request.method != "GET" || checksum(request.path) != checksum(path) ||
        request.path != path) {
      response.status = 403;
      response.set_content("Use the whole address that mrapp status printed.\n", "text/plain");
    } else {
      try {
        response.set_content(page(), "text/html; charset=utf-8");
      } catch (const std::exception& error) {
        response.status = 503;
        response.set_header("Refresh", "3");
        response.set_header("X-Content-Type-Options", "nosniff");
        response.set_content(error.what(), "text/plain; charset=utf-8");
      }
    }
    return httplib::Server::HandlerResponse::Handled;
  });
  constexpr const char* loopback = "127.0.0.1";
  const int bound = port == 0 ? server.bind_to_any_port(loopback)
                              : (server.bind_to_port(loopback, port) ? port : -1);
  if (bound < 0) refuse(fmt::format("cannot listen on port {}; choose another with --port", port));
  fmt::print("http://{0}:{1}{2}\nFrom another machine, first: ssh -N -L {1}:{0}:{1} {3}\n",
             loopback, bound, path, node_name());
  std::fflush(stdout);
  server.listen_after_bind();
}

}  // namespace mr::detail

#else

void mr::detail::serve_page(int /*port*/, const std::function<std::string()>& /*page*/) {
  refuse("this build has no --serve, which needs cpp-httplib; open OUT/_report.html instead");
}

#endif
