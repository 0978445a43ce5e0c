#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "serve/client_table.h"

struct MHD_Daemon;

namespace skiff::cli {

struct HttpRequest {
  std::string method;
  std::string path;
  std::map<std::string, std::string, std::less<>> headers{};  // by name in lower case
  std::string body{};
  bool too_large = false;  // The body passed its route's limit, and was dropped.
  bool no_room = false;    // The server held too many other bodies, and dropped this one.
  int socket = -1;

  // Whether the client has closed its side of the connection.
  bool IsAbandoned() const;
};

struct HttpResponse {
  unsigned status = 200;
  std::string body{};
  std::map<std::string, std::string> headers = {{"Content-Type", "application/json"}};
};

// What to do with a request, chosen from its head. It lives until the response is sent.
struct Route {
  std::function<HttpResponse(const HttpRequest&)> answer;
  size_t max_body = 0;
};

// HTTP/1.1 on libmicrohttpd. Each connection has a thread, on which the router and its route are
// called, so an idle or slow client holds up no other.
class HttpServer {
 public:
  using Router = std::function<Route(const HttpRequest& head)>;

  // Port 0 takes a free one. `max_bodies` is the bytes of all requests and responses in hand.
  HttpServer(const std::string& host, uint16_t port, std::chrono::milliseconds longest_drain,
             size_t max_bodies, Router router);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  // Takes no more connections, and waits until the requests in hand are answered, or for
  // `longest_drain`.
  ~HttpServer();

  // As in "http://127.0.0.1:8000".
  const std::string& url() const { return url_; }

 private:
  struct Exchange;
  struct Callbacks;

  std::chrono::milliseconds longest_drain_;
  Router router_;
  ClientTable clients_;
  int listener_;
  std::string url_;
  MHD_Daemon* daemon_;

  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t in_hand_ = 0;
  bool draining_ = false;
};

}  // namespace skiff::cli
