#include "executor/serve/http_server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <memory>
#include <string_view>
#include <system_error>
#include <utility>

#include "executor/data/text.h"
#include "framework/check.h"

namespace skiff::serve {
namespace {

constexpr unsigned kIdleSeconds = 75;  // above the 60 of common load balancers, which close first
// The limit on connections that are idle or in the middle of a transfer. At the limit, a new
// connection replaces the most overdue one.
constexpr rlim_t kMaxAwaitedClients = 1000;
// Most clients read no answer until they have sent everything, so a refused body is read and
// dropped. If it is larger than this, the answer is sent at once and the connection is closed.
constexpr uint64_t kMaxDiscardedBytes = uint64_t{256} << 20;
// A drain ends after this long without a request, which lets those already sent arrive.
constexpr auto kDrainQuietTime = std::chrono::milliseconds(100);

// Half of the process's limit on open files is left for clients that are being served, and for
// reloading the model.
size_t MaxAwaitedClients() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min(kMaxAwaitedClients, files.rlim_cur / 2);
}

int Listen(const std::string& host, uint16_t port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found))
    Fail(ErrorKind::kIo, "cannot listen on {}: {}", host, gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, freeaddrinfo);

  const int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int on = 1;
  if (listener >= 0 && setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
      bind(listener, found->ai_addr, found->ai_addrlen) == 0 && listen(listener, SOMAXCONN) == 0) {
    return listener;
  }
  const std::string cause = std::generic_category().message(errno);
  close(listener);
  Fail(ErrorKind::kIo, "cannot listen on {}, port {}: {}", host, port, cause);
}

std::string UrlOf(int listener) {
  sockaddr_storage address{};
  socklen_t size = sizeof(address);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  getnameinfo(reinterpret_cast<sockaddr*>(&address), size, host.data(), host.size(), port.data(),
              port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return address.ss_family == AF_INET6 ? fmt::format("http://[{}]:{}", host.data(), port.data())
                                       : fmt::format("http://{}:{}", host.data(), port.data());
}

}  // namespace

bool HttpRequest::IsAbandoned() const {
  pollfd watched{socket, POLLRDHUP, 0};
  return poll(&watched, 1, 0) > 0;
}

// The state of one request, from receiving its headers to sending the end of its response.
struct HttpServer::Exchange {
  Exchange(HttpServer& owner, ClientTable::Client& sender, HttpRequest head)
      : server(owner), client(sender), request(std::move(head)) {
    request.socket = client.socket;
    route = server.router_(request);
    server.clients_.Await(client);
    Count(+1);
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() {
    server.clients_.Await(client);
    Count(-1);
  }

  void Count(int change) {
    const std::scoped_lock lock(server.mutex_);
    server.in_progress_ += change;
    server.changed_.notify_all();
  }

  bool ShouldRefuseWithoutReading() {
    const auto length = request.headers.find("content-length");
    if (length == request.headers.end()) return false;
    declared = ParseNumber<uint64_t>(length->second).value_or(0);
    request.too_large = declared > route.max_body;
    return request.too_large &&
           (request.headers.contains("expect") || declared - route.max_body > kMaxDiscardedBytes);
  }

  // Takes the next part of the body. Returns false if the connection should be closed.
  bool Receive(std::string_view part) {
    received += part.size();
    request.too_large |= received > route.max_body;
    server.clients_.CountProgress(client, part.size());
    if (!request.too_large && !request.over_budget)
      request.over_budget = !server.clients_.TryReserve(client, received);
    if (request.too_large || request.over_budget) {
      std::string().swap(request.body);
    } else {
      // A client gets memory in proportion to what it has sent, whatever length it has declared.
      constexpr uint64_t kGrowth = 64;
      if (received > request.body.capacity())
        request.body.reserve(std::min(declared, kGrowth * received));
      request.body += part;
    }
    return received <= route.max_body + kMaxDiscardedBytes;
  }

  // A large body is sent in blocks, so that each block shows that the client is still reading.
  MHD_Response* CreateReply() {
    constexpr size_t kBlock = 256 << 10;
    std::string& body = response.body;
    if (body.size() <= kBlock)
      return MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_PERSISTENT);
    const auto read = [](void* self, uint64_t position, char* block, size_t size) noexcept {
      auto& exchange = *static_cast<Exchange*>(self);
      size = exchange.response.body.copy(block, size, position);
      exchange.server.clients_.CountProgress(exchange.client, size);
      return static_cast<ssize_t>(size);
    };
    return MHD_create_response_from_callback(body.size(), kBlock, read, this, nullptr);
  }

  MHD_Result Answer(MHD_Connection* connection) {
    server.clients_.Serve(client);
    response = route.answer(request);
    std::string().swap(request.body);
    server.clients_.Await(client, response.body.size());
    if (const std::scoped_lock lock(server.mutex_); server.draining_)
      response.headers["Connection"] = "close";
    const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> reply(CreateReply(),
                                                                       MHD_destroy_response);
    if (reply == nullptr) return MHD_NO;
    for (const auto& [name, value] : response.headers)
      MHD_add_response_header(reply.get(), name.c_str(), value.c_str());
    return MHD_queue_response(connection, response.status, reply.get());
  }

  HttpServer& server;
  ClientTable::Client& client;
  HttpRequest request;
  Route route;
  uint64_t declared = 0;
  uint64_t received = 0;
  HttpResponse response;
};

struct HttpServer::Callbacks {
  // Called before a connection's thread starts, and after it has ended.
  static void OnConnection(void* server, MHD_Connection* connection, void** client,
                           MHD_ConnectionNotificationCode event) noexcept try {
    ClientTable& clients = static_cast<HttpServer*>(server)->clients_;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
      *client = &clients.Add(
          MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    } else if (*client != nullptr) {
      clients.Remove(*static_cast<ClientTable::Client*>(*client));
    }
  } catch (...) {
    *client = nullptr;  // so that its first request closes the connection
  }

  static MHD_Result OnHeader(void* request, MHD_ValueKind /*kind*/, const char* name,
                             const char* value) noexcept try {
    static_cast<HttpRequest*>(request)->headers[Lowercase(name)] = value != nullptr ? value : "";
    return MHD_YES;
  } catch (...) {
    return MHD_NO;
  }

  // Called for the headers, for each part of the body, and once more at its end.
  static MHD_Result OnProgress(void* server, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* part,
                               size_t* part_size, void** state) noexcept try {
    auto* exchange = static_cast<Exchange*>(*state);
    if (exchange == nullptr) {
      auto* client = static_cast<ClientTable::Client*>(
          MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context);
      if (client == nullptr) return MHD_NO;
      HttpRequest head{method, path};
      MHD_get_connection_values(connection, MHD_HEADER_KIND, OnHeader, &head);
      *state = exchange = new Exchange(*static_cast<HttpServer*>(server), *client, std::move(head));
      return exchange->ShouldRefuseWithoutReading() ? exchange->Answer(connection) : MHD_YES;
    }
    if (*part_size == 0) return exchange->Answer(connection);
    return exchange->Receive({part, std::exchange(*part_size, 0)}) ? MHD_YES : MHD_NO;
  } catch (...) {
    return MHD_NO;  // which closes the connection
  }

  static void OnEnd(void* /*server*/, MHD_Connection* /*connection*/, void** state,
                    MHD_RequestTerminationCode /*why*/) noexcept {
    delete static_cast<Exchange*>(std::exchange(*state, nullptr));
  }
};

HttpServer::HttpServer(const std::string& host, uint16_t port,
                       std::chrono::milliseconds drain_timeout, size_t max_total_body_bytes,
                       Router router)
    : drain_timeout_(drain_timeout),
      router_(std::move(router)),
      clients_(MaxAwaitedClients(), max_total_body_bytes),
      listener_(Listen(host, port)),
      url_(UrlOf(listener_)) {
  // clang-format off
  daemon_ = MHD_start_daemon(
      MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0,
      nullptr, nullptr, Callbacks::OnProgress, this,
      MHD_OPTION_LISTEN_SOCKET, listener_,
      MHD_OPTION_NOTIFY_CONNECTION, Callbacks::OnConnection, this,
      MHD_OPTION_NOTIFY_COMPLETED, Callbacks::OnEnd, nullptr,
      MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds,
      MHD_OPTION_CONNECTION_LIMIT, unsigned{INT_MAX},  // The client table and the queue bound them.
      MHD_OPTION_END);
  // clang-format on
  if (daemon_ == nullptr) Fail(ErrorKind::kIo, "cannot start the server at {}", url_);
}

HttpServer::~HttpServer() {
  MHD_quiesce_daemon(daemon_);
  shutdown(listener_, SHUT_RDWR);  // so that new clients are refused, and do not wait in its queue
  {
    std::unique_lock lock(mutex_);
    draining_ = true;
    const auto end = std::chrono::steady_clock::now() + drain_timeout_;
    while (changed_.wait_until(lock, end, [&] { return in_progress_ == 0; }) &&
           changed_.wait_for(lock, kDrainQuietTime, [&] { return in_progress_ > 0; })) {
    }
  }
  MHD_stop_daemon(daemon_);
  close(listener_);
}

}  // namespace skiff::serve
