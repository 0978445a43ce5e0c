#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "executor/serve/client_table.h"

struct MHD_Daemon;

namespace skiff::serve {

struct HttpRequest {
  std::string method;
  std::string path;
  std::map<std::string, std::string, std::less<>> headers{};  // by name in lower case
  std::string body{};
  bool too_large = false;    // The body passed its route's limit, and was dropped.
  bool over_budget = false;  // The server held too many other bodies, and dropped this one.
  int socket = -1;

  // Whether the client has closed its side of the connection.
  bool IsAbandoned() const;
};

struct HttpResponse {
  unsigned status = 200;
  std::string body{};
  std::map<std::string, std::string> headers = {{"Content-Type", "application/json"}};
};

// The handler for a request, which is chosen from its method, path and headers before the body is
// read. It lives until the response is sent.
struct Route {
  std::function<HttpResponse(const HttpRequest&)> answer;
  size_t max_body = 0;
};

// HTTP/1.1 on libmicrohttpd. Each connection has a thread, on which the router and its route are
// called, so an idle or slow client delays no other.
class HttpServer {
 public:
  using Router = std::function<Route(const HttpRequest& head)>;

  // Port 0 selects a free port. `max_total_body_bytes` limits the memory of all request and
  // response bodies together.
  HttpServer(const std::string& host, uint16_t port, std::chrono::milliseconds drain_timeout,
             size_t max_total_body_bytes, Router router);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  // Stops accepting connections, and waits until the requests in progress are answered or
  // `drain_timeout` has passed.
  ~HttpServer();

  // For example, "http://127.0.0.1:8000".
  const std::string& url() const { return url_; }

 private:
  struct Exchange;
  struct Callbacks;

  std::chrono::milliseconds drain_timeout_;
  Router router_;
  ClientTable clients_;
  int listener_;
  std::string url_;
  MHD_Daemon* daemon_;

  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t in_progress_ = 0;
  bool draining_ = false;
};

}  // namespace skiff::serve
