#include "executor/serve/client_table.h"

#include <sys/socket.h>

#include <algorithm>

namespace skiff::serve {
namespace {

using ClientClock = std::chrono::steady_clock;
using ClientState = ClientTable::Client::State;

// A client counts as stalled once it is a second behind a pace of one megabyte a second.
constexpr auto kGrace = std::chrono::seconds(1);
constexpr auto kTimePerByte = std::chrono::microseconds(1);

}  // namespace

ClientTable::Client& ClientTable::Add(int socket) {
  const std::scoped_lock lock(mutex_);
  while (awaited_ >= max_awaited_ && DisconnectMostOverdue([](const Client&) { return true; })) {
  }
  Client& client = clients_.emplace_back(Client{socket});
  SetState(client, ClientState::kAwaited);
  return client;
}

void ClientTable::Remove(const Client& client) {
  const std::scoped_lock lock(mutex_);
  const auto entry = std::ranges::find_if(clients_, [&](const Client& c) { return &c == &client; });
  SetState(*entry, ClientState::kDisconnected);
  clients_.erase(entry);
}

void ClientTable::Await(Client& client, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  SetState(client, ClientState::kAwaited);
  SetBytes(client, bytes);
  if (client.bytes > 0) EvictStalledClients(client);
}

void ClientTable::Serve(Client& client) {
  const std::scoped_lock lock(mutex_);
  SetState(client, ClientState::kServed);
}

void ClientTable::CountProgress(Client& client, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  client.due = std::min(client.due + kTimePerByte * static_cast<int64_t>(bytes),
                        ClientClock::now() + kGrace);
}

bool ClientTable::TryReserve(Client& client, size_t bytes) {
  if (bytes <= kSmallBody) return true;
  const std::scoped_lock lock(mutex_);
  SetBytes(client, bytes);
  EvictStalledClients(client);
  if (bytes_ <= max_bytes_) return true;
  SetBytes(client, 0);
  return false;
}

void ClientTable::SetState(Client& client, ClientState state) {
  if (client.state == ClientState::kDisconnected) return;
  if (state == ClientState::kDisconnected) SetBytes(client, 0);
  if (client.state == ClientState::kAwaited) --awaited_;
  if (state == ClientState::kAwaited) ++awaited_;
  client.state = state;
  client.due = ClientClock::now() + kGrace;
}

void ClientTable::SetBytes(Client& client, size_t bytes) {
  bytes_ -= client.bytes;
  client.bytes = bytes > kSmallBody && client.state != ClientState::kDisconnected ? bytes : 0;
  bytes_ += client.bytes;
}

void ClientTable::EvictStalledClients(const Client& spared) {
  const auto is_stalled_holder = [&, now = ClientClock::now()](const Client& client) {
    return &client != &spared && client.bytes > 0 && client.due < now;
  };
  while (bytes_ > max_bytes_ && DisconnectMostOverdue(is_stalled_holder)) {
  }
}

template <typename Filter>
bool ClientTable::DisconnectMostOverdue(const Filter& filter) {
  Client* chosen = nullptr;
  for (Client& client : clients_) {
    if (client.state == ClientState::kAwaited && filter(client) &&
        (chosen == nullptr || client.due < chosen->due))
      chosen = &client;
  }
  if (chosen == nullptr) return false;
  shutdown(chosen->socket, SHUT_RDWR);  // Its thread wakes, and ends the connection.
  SetState(*chosen, ClientState::kDisconnected);
  return true;
}

}  // namespace skiff::serve
