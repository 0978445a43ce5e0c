#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>

namespace skiff::serve {

// Limits the resources held by idle and slow clients: their connections, and the memory of request
// and response bodies in transit. When either runs out, it disconnects the clients that have kept
// the server waiting longest, so that they cannot starve the others. It is thread-safe.
class ClientTable {
 public:
  // A body up to this size is not counted, since the limit on connections bounds those.
  static constexpr size_t kSmallBody = 64 << 10;

  struct Client {
    // The server is waiting for an awaited client, and a served client is waiting for the server.
    enum class State : uint8_t { kAwaited, kServed, kDisconnected };

    int socket;
    State state = State::kServed;
    std::chrono::steady_clock::time_point due{};  // after which an awaited client counts as stalled
    size_t bytes = 0;
  };

  ClientTable(size_t max_awaited, size_t max_bytes)
      : max_awaited_(max_awaited), max_bytes_(max_bytes) {}

  // The client starts as awaited. Its socket must stay open until `Remove`.
  Client& Add(int socket);
  void Remove(const Client& client);

  // From now on the server waits for the client to send or to read, and holds `bytes` for it.
  void Await(Client& client, size_t bytes = 0);
  // From now on the client waits for the server, and is not disconnected.
  void Serve(Client& client);

  // Records that the client has sent or read another `bytes` bytes.
  void CountProgress(Client& client, size_t bytes);
  // Sets the client's reservation to `bytes`. If that exceeds the limit, it releases the
  // reservation and returns false.
  bool TryReserve(Client& client, size_t bytes);

 private:
  void SetState(Client& client, Client::State state);
  void SetBytes(Client& client, size_t bytes);
  void EvictStalledClients(const Client& spared);
  template <typename Filter>
  bool DisconnectMostOverdue(const Filter& filter);

  const size_t max_awaited_, max_bytes_;
  std::mutex mutex_;
  std::list<Client> clients_;
  size_t awaited_ = 0;
  size_t bytes_ = 0;
};

}  // namespace skiff::serve
